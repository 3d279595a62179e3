// The limits that people look up, each linked to the run that measured it.

function limitTable(title, intro, name, limits) {
  const rows = limits.map(([evidence, version, ...highest]) => [h("a", { href: checkUrl(evidence) }, version), ...highest]);
  return section(title, intro, rows.length
    ? plainTable([name, "Highest IR version", "Highest opset"], rows)
    : empty("Not measured: no row of the case onnx_limits passed."));
}

function numpyGrid({ numpy, numpyVersions }) {
  if (!numpy.length) return empty("Not measured: the case torch_numpy2_abi did not run.");
  return layout("torch", "numpy", distinct(numpy, (pair) => pair.torch), numpyVersions, (torch, version) => {
    const pair = numpy.find((one) => one.torch === torch && one.numpy === version);
    if (!pair) return null;
    const state = stateOf(pair.outcome);
    const options = { href: checkUrl(pair.evidence), "aria-label": `torch ${torch}, numpy ${version}: ${pair.outcome}` };
    return h(`a.square.${state === "pass" ? "pass" : "many"}`, options, sign(state), pair.outcome);
  });
}

function factsPage() {
  return [
    heading("Measured facts", "Found by trial, not copied from release notes. Each links to its run."),
    h(".halves",
      limitTable("What ONNX Runtime loads", "It refuses a model above either limit. The IR version is that of the file format, and the opset that of the operators.", "onnxruntime", site.facts.runtime),
      limitTable("What onnx writes", "It stamps these on a new model unless told otherwise.", "onnx", site.facts.onnx)),
    section("Which torch works with which numpy", "Whether tensors convert to and from arrays. A dot is a pair on which that did not run.", numpyGrid(site.facts)),
  ];
}
