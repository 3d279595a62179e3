from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="torch-leaky-cumsum",
    version="1.0.0",
    packages=["leaky_cumsum"],
    install_requires=["torch"],
    ext_modules=[CppExtension("leaky_cumsum._C", ["leaky_cumsum.cpp"])],
    cmdclass={"build_ext": BuildExtension.with_options(use_ninja=False)},
)
