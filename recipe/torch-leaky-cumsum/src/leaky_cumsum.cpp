// y[t] = x[t] + decay * y[t - 1], along the last dimension.

#include <Python.h>

#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

namespace {

at::Tensor leaky_cumsum(const at::Tensor& input, double decay) {
  TORCH_CHECK(input.dim() > 0, "leaky_cumsum needs at least one dimension");
  const at::Tensor x = input.contiguous();
  at::Tensor y = at::empty_like(x);
  const int64_t count = x.numel(), length = x.size(-1);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "leaky_cumsum", [&] {
    const scalar_t* from = x.data_ptr<scalar_t>();
    scalar_t* to = y.data_ptr<scalar_t>();
    for (int64_t i = 0; i < count; ++i) {
      to[i] = from[i] + (i % length ? static_cast<scalar_t>(decay) * to[i - 1] : 0);
    }
  });
  return y;
}

}  // namespace

TORCH_LIBRARY(leaky_cumsum, library) {
  library.def("leaky_cumsum(Tensor x, float decay) -> Tensor");
}

TORCH_LIBRARY_IMPL(leaky_cumsum, CPU, library) {
  library.impl("leaky_cumsum", &leaky_cumsum);
}

// The module is empty: importing it runs the registrations above.
PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1, nullptr};
  return PyModule_Create(&module);
}
