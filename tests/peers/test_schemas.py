"""Holds every file of a run, as other libraries read it, against data-schema/."""

import csv
import json
import shutil
from fnmatch import fnmatch

import jsonschema
import netCDF4
import numpy as np
import pytest
import safetensors
import yaml
from product import ROOT, Study

SCHEMAS = {path.name: json.loads(path.read_text()) for path in (ROOT / "data-schema").glob("*.schema.json")}


def summary(values):
    present = values[~np.isnan(values)]
    low, high = (present.min().item(), present.max().item()) if present.size else (None, None)
    return {
        "dtype": str(values.dtype),
        "shape": list(values.shape),
        "min": low,
        "max": high,
        "missing": values.size - present.size,
    }


def cell(text):
    try:
        return float(text)
    except ValueError:
        return text or None


def attributes(owner):
    return {name: np.asarray(owner.getncattr(name)).tolist() for name in owner.ncattrs()}


def describe(path):
    match path.suffix:
        case ".tif":
            return {"mark": path.read_bytes()[:3].decode()}
        case ".json" | ".geojson":
            return json.loads(path.read_text())
        case ".npy":
            return summary(np.load(path))
        case ".csv":
            reader = csv.DictReader(path.read_text().splitlines())
            return {
                "columns": reader.fieldnames,
                "rows": [{k: cell(v) for k, v in row.items()} for row in reader],
            }
        case ".safetensors":
            with safetensors.safe_open(path, "numpy") as file:
                names = file.keys()
                return {
                    "metadata": file.metadata(),
                    "tensors": {name: summary(file.get_tensor(name)) for name in names},
                }
        case ".nc":
            with netCDF4.Dataset(path) as file:
                file.set_auto_mask(False)
                variables = {
                    name: summary(v[...]) | {"dimensions": list(v.dimensions), "attributes": attributes(v)}
                    for name, v in file.variables.items()
                }
                return {"attributes": attributes(file), "variables": variables}
    return {"lines": path.read_text().splitlines()}


def test_every_artifact_fits_one_schema_and_every_schema_is_used(
    finished, ensembles, forecasted, hindcasted, detected, rained, risen, tmp_path
):
    by_percentile = Study(shutil.copytree(risen.folder, tmp_path / "copy", symlinks=True))
    by_percentile.run("normalize", "--set", "verify.thresholds=[p10]")
    used = set()
    folders = [
        rained.work,
        rained.run_folder,
        by_percentile.work,
        finished.work,
        ensembles.work,
        detected.work,
        hindcasted.work,
        hindcasted.work / "hindcasts",
        forecasted.run_folder,
    ]
    for work, path in ((folder, path) for folder in folders for path in folder.rglob("*")):
        label = path.relative_to(work)
        if label.parts[0] in ("forecasts", "hindcasts") or (len(label.parts), label.suffix) == (1, ".txt"):
            continue
        if path.is_dir() or path.is_symlink() or label.parts[0] in ("cache", "checkpoints"):
            continue
        (name,) = (
            n for n, schema in SCHEMAS.items() if any(fnmatch(label, p) for p in schema.get("files", []))
        )
        jsonschema.Draft4Validator(SCHEMAS[name]).validate(describe(path))
        used.add(name)
    assert used == set(SCHEMAS)


@pytest.mark.parametrize(
    "path", [ROOT / "pipeline.yaml", *ROOT.glob("docs/examples/*.yaml")], ids=lambda path: path.name
)
def test_configurations_fit_their_schema(path):
    settings = json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
    jsonschema.validate(settings, SCHEMAS["pipeline.schema.json"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(settings | {"regoin": {}}, SCHEMAS["pipeline.schema.json"])


def test_the_package_pins_what_the_environment_does():
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    versions = {
        name: version.removesuffix(".*")
        for name, version, *_ in (one.split("=") for one in listed if "=" in one)
    }
    needs = yaml.safe_load((ROOT / "recipe/recipe.yaml").read_text())["requirements"]
    pinned = [one.split()[:2] for one in needs["host"] + needs["run"] if " " in one]
    assert pinned == [[name, versions[name] + ".*"] for name, _ in pinned]
