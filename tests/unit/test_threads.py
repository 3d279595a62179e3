import pytest

from compatrix.system import processes
from compatrix.system.threads import side_by_side, stopping


def test_results_keep_the_order_of_their_values():
    assert side_by_side(str, range(50), 3) == [str(number) for number in range(50)]


def test_an_error_deep_inside_stops_every_thread_and_is_the_one_raised():
    def work(number):
        if number == 3:
            raise ValueError(number)
        processes.pause(60)

    with pytest.raises(ValueError, match="3"):
        side_by_side(lambda numbers: side_by_side(work, numbers, 2), [[0, 1], [2, 3]], 2)
    assert not stopping.is_set()
