def test_pin_finds_holes_and_writes_a_patch_that_the_solver_obeys(index, project, publish, ask):
    publish(v1_0="good", v1_1="bad", v1_2="foreign", v1_3="good", v1_4="torn")
    index.add("app", "2.0.0", ["lib==1.0"])
    answer = ask("pin", "lib", "case.py", "--axis", "app=2.0.0", "--relax", "--write-patch")
    assert answer["specifier"] == ">=1.0,!=1.1,!=1.2,<=1.3"
    assert answer["conda"] == "lib >=1.0,!=1.1,!=1.2,<=1.3"
    assert (answer["good"], answer["untested"]) == (["1.0", "1.3"], ["1.2"])
    assert answer["broke"] == {"1.1": ["case"], "1.4": ["env:import"]}
    assert answer["declared"][0]["forbids_good"] == ["1.3"]
    project.write(
        "matrix.yaml", "axes: {app: 2.0.0, lib: [1.1, 1.3]}\npatches: patches\ncases: case.py"
    )
    rows = project.run().where(route="env")
    assert [row["outcome"] for row in rows] == ["conflict", "pass"]


def test_without_relax_a_forbidden_release_is_untested(index, publish, ask):
    publish(v1_0="good", v1_1="good")
    index.add("app", "2.0.0", ["lib==1.0"])
    answer = ask("pin", "lib", "case.py", "--axis", "app=2.0.0")
    assert (answer["specifier"], answer["bad"], answer["untested"]) == ("==1.0", [], ["1.1"])


def test_only_a_cell_that_no_release_installs_in_is_left_out(index, publish, ask):
    publish(v1_0="good", v1_1="good")
    index.add("app", "1.0.0", ["lib"])
    index.add("app", "2.0.0", ["lib", "missing"])
    index.add("app", "3.0.0", ["lib==1.0"])
    answer = ask("pin", "lib", "case.py", "--axis", "app=1.0.0,2.0.0")
    assert answer["good"] == ["1.0", "1.1"]
    assert any("Left out" in note and "app-2.0.0" in note for note in answer["notes"])
    narrow = ("--axis", "app=1.0.0,3.0.0", "--range", ">1.0")
    assert ask("pin", "lib", "case.py", *narrow, status=1)["untested"] == ["1.1"]


def test_a_cell_that_installs_only_with_a_patch_is_not_left_out(index, project, publish, ask):
    publish(v1_0="good", v1_1="good")
    index.add("other", "1.0.0")
    index.add("app", "1.0.0", ["lib"])
    index.add("app", "2.0.0", ["lib==1.0", "other>1"])
    change = "replace_depends: {old: other >1, new: other}"
    project.write("patches/app.yaml", f"if: {{name: app}}\nthen:\n  - {change}")
    project.write("matrix.yaml", "axes: {app: [1.0.0, 2.0.0], other: 1.0.0}\npatches: patches")
    assert ask("pin", "lib", "case.py", "--range", ">1.0", status=1)["untested"] == ["1.1"]


def test_a_fault_of_the_index_is_not_a_bad_release(index, publish, ask):
    publish(v1_0="good", v1_1="good")
    index.fault = lambda request: "lib-1.1" in request.path and request.answer(503)
    answer = ask("pin", "lib", "case.py", status=3)
    assert (answer["good"], answer["bad"], answer["untested"]) == (["1.0"], [], ["1.1"])


def test_pin_names_an_unknown_package_and_an_empty_range(project, publish):
    publish(v1_0="good")
    assert "no package named 'nope'" in project.cli("pin", "nope", "case.py", status=2).stderr
    assert "newest is 1.0" in project.cli("pin", "lib", "case.py", "--range", ">3", status=2).stderr


def test_the_sentence_holds_for_every_release_that_it_covers(index, publish, ask):
    for version in ("1.0", "2.0"):
        index.add("base", version)
        index.add("lib", version, [f"base=={version}"], {"lib.py": "OK = True"})
    index.add("lib", "3.0", files={"lib.py": "OK = False"})
    sentence = ask("pin", "lib", "case.py", "--axis", "base=auto")["sentence"]
    assert sentence.startswith("lib>=1.0,<=2.0 passes 1 check (base 1.0 to 2.0, Python")
    sentence = ask("pin", "lib", "case.py", "--range", ">2.0", status=1)["sentence"]
    assert sentence.startswith("No release of lib>2.0 passes")
