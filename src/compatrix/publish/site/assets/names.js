// Packages, versions, platforms and operators, under the names that people type.

const NICKNAMES = new Map(Object.entries({
  pytorch: "torch", ort: "onnxruntime", onnxrt: "onnxruntime", onnxruntimegpu: "onnxruntime", np: "numpy",
  py: "python", cpython: "python", ov: "openvino", hf: "transformers", sklearn: "scikit-learn",
}));
/** What is typed, and the start of the platforms that it means. */
const PLATFORMS = [
  [/^(mac ?os( ?x)?|mac|osx|darwin)$/, "osx"], [/^(apple silicon|m[1-4]|osx-arm64)$/, "osx-arm64"], [/^osx-64$/, "osx-64"],
  [/^(windows|win(32|64|-64)?)$/, "win"], [/^(linux|ubuntu|debian)$/, "linux"],
  [/^(arm(64)?|(linux-)?aarch64|graviton)$/, "linux-aarch64"], [/^(x86[-_]64|amd64|x64|linux-64)$/, "linux-64"],
];
const TYPE_NICKNAMES = new Map(Object.entries({
  fp16: "float16", half: "float16", fp32: "float32", float: "float32", fp64: "float64", double: "float64", bf16: "bfloat16", long: "int64",
}));
const TYPE = /^(b?float\d+\w*|u?int\d+|complex\d+|bool|string)$/;
const NAMESPACE = /^((torch\.ops\.|torch\.)?(aten|prims?)(::|\.)|(ai\.)?onnx(::|\.)|(torch\.)?nn\.(functional\.)?|torch\.(Tensor\.)?|Tensor\.|F\.)/;
/** ATen's names for what torch's operator suite calls otherwise. */
const ATEN_NAMES = [
  [/^(\w*_)?convolution\w*/, "functional.conv"], [/^_?upsample_([a-z]+)\w*/, "interpolate.$1"], [/^_?scaled_dot_product\w+/, "scaled_dot_product_attention"],
  [/^reflection_pad\w*/, "pad.reflect"], [/^replication_pad\w*/, "pad.replicate"], [/^_fft_\w+/, "fft.fft"],
];

const plainName = (text) => text.toLowerCase().replace(/[\s_.-]/g, "");

/** The names that hold the query, whatever their case and separators; the closest first. */
function namesLike(query, names) {
  const wanted = plainName(query);
  if (!wanted) return [];
  const isWhole = (name) => Number(name.split(".").some((part) => plainName(part) === wanted));
  return names.filter((name) => plainName(name).includes(wanted)).sort((a, b) => isWhole(b) - isWhole(a) || a.length - b.length);
}

/** The versions that `2`, `2.11`, `v2.11.x` or `2.5.1+cu124` stands for. */
function inSeries(typed, versions) {
  if (versions.includes(typed)) return [typed];
  const series = typed.replace(/^v|\+.*|\.[x*]$/g, "");
  return versions.filter((version) => `${version}.`.startsWith(`${series}.`));
}

/** The versions that `>=2.6,<2.8` admits. With `==`, or no sign, a clause means its series. */
function inRange(typed, versions) {
  return typed.split(",").reduce((left, clause) => {
    const [, sign, bound] = clause.trim().match(/^([<>!~=]*)\s*(.*)/s);
    const order = (version) => compareVersions(version, bound);
    if (sign === "!=") return left.filter((version) => !inSeries(bound, left).includes(version));
    if (sign === "~=") return inSeries(bound.replace(/\.\w+$/, ""), left).filter((version) => order(version) >= 0);
    if (!/^[<>]/.test(sign)) return inSeries(bound, left);
    return left.filter((version) => (order(version) ? order(version) > 0 === sign.startsWith(">") : sign.endsWith("=")));
  }, versions);
}

/** A link may name a series, which stands for its newest release. */
const newestOf = (typed, versions) => typed && (inSeries(typed, versions).at(-1) ?? typed);

/** Each is a package or axis, what was typed of its version, and the versions that this means. */
function packagesLike(query, versions) {
  const text = query.toLowerCase();
  const several = text.split(/(?<=\d)[\s,]+(?:with |and )?(?=[a-z][\w-]*[\s=<>~]+\d)/);
  if (several.length > 1) return several.flatMap((one) => packagesLike(one, versions));
  const found = [];
  const add = (name, typed, meant) => versions.has(name) && found.push({ name, typed, meant: meant(versions.get(name)) });
  const platform = PLATFORMS.find(([pattern]) => pattern.test(text));
  if (platform) add("platform", query, (all) => all.filter((one) => one.startsWith(platform[1])));
  const [, name, version] = text.match(/^(.*?)(?:(?:\s*(?=[<>!~=])|[\s-]+v?|(?<=^py|^python)|(?<=^[a-z]+)(?=\d+\.\d))((?:[<>!~=]{0,2}\s?\d[\w.*+]*(?:,\s?(?=[<>!~=])|$))+))?$/s);
  const wanted = versions.has(name) ? name : NICKNAMES.get(plainName(name)) ?? name;
  const names = versions.has(wanted) ? [wanted] : namesLike(wanted, [...versions.keys()]);
  for (const one of platform ? [] : names) add(one, version, (all) => (version ? inRange(version, all) : []));
  const label = text.match(/(?:^|\+)(?:cpu|cu(\d+)(\d))$/);
  if (label) {
    const cuda = label[1] ? `${label[1]}.${label[2]}` : "cpu";
    // PyPI's own torch has no label, and brings its CUDA as a package.
    if (label[1]) add(`nvidia-cuda-runtime-cu${label[1]}`, cuda, (all) => inSeries(cuda, all));
    add("cuda", cuda, (all) => inSeries(cuda, all));
  }
  return found;
}

/** The operators that `onnx::Conv`, `F.avg_pool2d` or `ConvInteger int8` means, and the type. */
function operatorsLike(query) {
  if (/^test_\w+$/.test(query)) return operatorOfTest(query.split("_").slice(1));
  const words = query.replace(/\(\d*\)/, "").split(/[\s,()[\]]+/).filter((word) => word && !/^(in|for|with|opset\d*|\d+)$/i.test(word));
  const typeOf = (word) => TYPE_NICKNAMES.get(word.toLowerCase()) ?? word.toLowerCase().replace(/^torch\./, "").match(TYPE)?.[0];
  const typed = words.length > 1 ? words.findLast(typeOf) : null;
  let name = words.filter((word) => word !== typed).join(" ").replace(NAMESPACE, "");
  // `aten.add.Tensor` is an overload, `nn.BatchNorm2d` a module for `batch_norm`, and `BertModel` one for `bert`.
  if (!namesLike(name, site.operators).length) name = name.replace(/\.\w+$|\dd$|(?<=\w)(For[A-Z]\w+|Model)$/, "");
  if (!namesLike(name, site.operators).length) name = fromAten(name, /aten/.test(query));
  const names = namesLike(name, site.operators);
  // ONNX writes its names with a capital, and torch's functions have none.
  const isOnnx = /onnx(::|\.)/.test(query) || /^[A-Z]\w*( |$)/.test(query);
  const fits = (one) => Number(/^[A-Z]/.test(one) === isOnnx && plainName(one.split(".").at(-1)) === plainName(name));
  return { names: names.sort((a, b) => fits(b) - fits(a)), type: typed && typeOf(typed) };
}

/** `isAten` lets `max_pool2d_with_indices` stand for the longest name with which it starts. */
function fromAten(name, isAten) {
  const [pattern, other] = ATEN_NAMES.find(([one]) => one.test(name)) ?? [];
  if (pattern) return name.replace(pattern, other);
  const known = new Set(site.operators.flatMap((operator) => operator.split(".").map(plainName)));
  const starts = name.split("_").map((_, position, words) => words.slice(0, position + 1).join("_"));
  return (isAten && starts.findLast((start) => start && known.has(plainName(start)))) || name;
}

/** One of ONNX's tests, such as `test_add_uint8`, starts with its operator's name. */
function operatorOfTest(words) {
  const starts = words.map((_, position) => plainName(words.slice(0, position + 1).join("")));
  const names = site.operators.filter((name) => /^[A-Z]/.test(name) && starts.includes(plainName(name)));
  return { names: names.sort((a, b) => b.length - a.length).slice(0, 1), type: words.find((word) => TYPE.test(word)) };
}
