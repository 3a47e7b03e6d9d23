"""Access to the data and the text of a chart's Vega-Lite specification."""


def get_spec(chart):
    return chart.to_dict(validate=False)


def list_rows(spec, column):
    """Return the data rows of `spec` that have `column`."""
    return [row for rows in spec["datasets"].values() for row in rows if column in row]


def get_subtitle(spec):
    return " ".join(spec["title"]["subtitle"])


def list_layers(spec, row, column):
    """Return (mark, data rows) for each layer of the panel at `row` and `column`."""
    layers = spec["vconcat"][row]["hconcat"][column]["layer"]
    return [(layer["mark"], spec["datasets"][layer["data"]["name"]]) for layer in layers]


def iter_subcharts(spec):
    yield spec
    for child in (*spec.get("vconcat", ()), *spec.get("hconcat", ()), *spec.get("layer", ())):
        yield from iter_subcharts(child)


def list_panel_rows(spec, panel, column):
    """Return the data rows that have `column` in `panel`, which is a part of `spec`."""
    names = {chart["data"]["name"]: None for chart in iter_subcharts(panel) if "data" in chart}
    return [row for name in names for row in spec["datasets"][name] if column in row]
