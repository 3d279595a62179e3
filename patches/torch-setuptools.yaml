# conda-forge's pytorch 2.13.0 caps setuptools below 82, though its own wheel metadata has no cap.
# recipe/pytorch-repack ships this change as a package.
if:
  name: pytorch
  version: 2.13.0
then:
  - replace_depends:
      old: "setuptools <82"
      new: "setuptools"
