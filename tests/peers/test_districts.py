"""Vector files as users save them."""

import json
import shutil
import sqlite3
import subprocess

import numpy as np
import pytest
import shapely
from product import ROOT
from pyproj import Transformer
from storm_fixtures import StormStudy

ISLAND = shapely.box(179.72, 22.22, 180.28, 22.78)
ATOLL = ISLAND.difference(shapely.box(179.78, 22.28, 180.22, 22.72))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return StormStudy(tmp_path_factory.mktemp("pacific"), 179.5, 22).train()


@pytest.fixture
def pacific(trained, tmp_path):
    return StormStudy(shutil.copytree(trained.folder, tmp_path / "study[1]", symlinks=True), 179.5, 22)


def convert(study, source, target, *options):
    tools = ROOT / ".envs/build"
    environment = {"PROJ_DATA": tools / "share/proj", "GDAL_DATA": tools / "share/gdal"}
    subprocess.run(
        [tools / "bin/ogr2ogr", *options, target, source], cwd=study.folder, env=environment, check=True
    )


def wrapped(shape):
    return shapely.transform(shape, lambda xy: np.column_stack([(xy[:, 0] + 180) % 360 - 180, xy[:, 1]]))


def cut(shape):
    east = shapely.transform(shape.intersection(shapely.box(180, 0, 190, 90)), lambda xy: xy - [360, 0])
    return shapely.union(shape.intersection(shapely.box(170, 0, 180, 90)), east)


@pytest.mark.parametrize("form", ["wrapped", "cut", "west", "shp", 3832, 3857, 32660, 3413, 8857])
def test_districts_across_the_date_line_get_their_own_weather(pacific, form):
    shapes = {"Island": ISLAND, "Atoll": ATOLL}
    if isinstance(form, int):
        project = Transformer.from_crs(4326, form, always_xy=True).transform
        stored = {name: shapely.transform(one, project, interleaved=False) for name, one in shapes.items()}
        pacific.write_shapes("d.json", stored, crs={"type": "name", "properties": {"name": f"EPSG:{form}"}})
    else:
        change = {"cut": cut, "west": lambda one: shapely.transform(one, lambda xy: xy - [360, 0])}
        pacific.write_shapes("d.json", {name: change.get(form, wrapped)(one) for name, one in shapes.items()})
    if form == "shp":
        convert(pacific, "d.json", "d.shp")
    file = "d.shp" if form == "shp" else "d.json"
    rows = pacific.districts(file)
    x, y = np.meshgrid(np.linspace(179.5, 180.5, 21), np.linspace(22, 23, 21))
    for name, shape in shapes.items():
        share = (
            shapely.contains_xy(shape, *pacific.cold_places()).sum() / shapely.contains_xy(shape, x, y).sum()
        )
        assert float(rows[name]["warned_share"]) == pytest.approx(share, abs=1e-3)
    assert [row["status"] for row in rows.values()] == ["warning", "no warning"]
    pacific.run("catalog", "--set", "workdir=w", "--set", f"region={{path: {file}, step: 0.05, margin: 0}}")
    region = json.loads((pacific.folder / "w/events/region.json").read_text())
    assert [region[side] for side in ("west", "south", "east", "north")] == [179.7, 22.2, 180.3, 22.8]


def test_an_islet_under_a_storm_warns_its_district(pacific):
    islet = shapely.box(180.01, 22.51, 180.02, 22.52)
    shapes = {
        "Far": shapely.union(shapely.box(179.5, 22, 179.7, 22.2), islet),
        "World": shapely.box(-180, -90, 180, 90),
    }
    pacific.write_shapes("d.json", shapes)
    assert [row["status"] for row in pacific.districts("d.json").values()] == ["warning", "warning"]


def test_no_feature_is_left_out(pacific):
    collection = pacific.write_shapes("d.json", dict.fromkeys("ABCD", ISLAND))
    features = collection["features"]
    features[1]["type"] = "feature"
    del features[2]["type"]
    features[0]["id"] = features[3]["id"] = 7
    features[3]["properties"] |= {"name": "A", "people": float("nan")}
    (pacific.folder / "d.json").write_text(json.dumps(collection), "utf-8-sig")
    assert list(pacific.districts("d.json")) == ["A", "B", "C", "A (2)"]

    (pacific.folder / "d.json").write_text(json.dumps(collection | {"features": [features[0], None]}))
    assert "only 1 of the 2 features" in pacific.forecast("--set", "forecast.districts=d.json", status=2)

    whole = shapely.geometry.mapping(ISLAND)["coordinates"]
    broken = [[[None, 22.5], *whole[0]]]
    features[1]["geometry"] = {"type": "MultiPolygon", "coordinates": [whole, broken]}
    (pacific.folder / "d.json").write_text(json.dumps(collection | {"features": features[:2]}))
    assert "feature 2 of" in pacific.forecast("--set", "forecast.districts=d.json", status=2)

    pacific.write_shapes("north.json", {"N1": ISLAND, "N2": ATOLL})
    pacific.write_shapes("south.json", {"S": ISLAND})
    convert(pacific, "north.json", "d.gpkg")
    convert(pacific, "south.json", "d.gpkg", "-append")
    convert(pacific, "d.gpkg", "d.kml", "-f", "KML")
    assert list(pacific.districts("d.gpkg")) == list(pacific.districts("d.kml")) == ["N1", "N2", "S"]

    convert(pacific, "north.json", "d.shp")
    table = pacific.folder / "d.dbf"
    table.write_bytes(table.read_bytes()[:-20])
    assert "feature 2 of" in pacific.forecast("--set", "forecast.districts=d.shp", status=2)


def test_a_change_in_a_sidecar_is_followed(pacific):
    for name in ("Old", "New"):
        pacific.write_shapes("d.json", {name: ISLAND})
        convert(pacific, "d.json", "d.shp")
        for file in pacific.folder.glob("d.[sdp]*"):
            file.rename(file.with_name(file.name.upper()))
        assert list(pacific.districts("D.SHP")) == [name]

    settings = ["catalog", "--set", "workdir=w", "--set", "region={path: D.SHP, step: 0.05, margin: 0}"]
    projection = pacific.folder / "D.PRJ"
    for west in (179.7, 179.7, 178.7):  # the second run finds all current, and remembers so
        if west == 178.7:
            projection.write_text(projection.read_text().replace('"Greenwich",0.0', '"Other",-1.0'))
        pacific.run("run", *settings)
        assert json.loads((pacific.folder / "w/events/region.json").read_text())["west"] == west


def test_edits_in_an_open_geopackage_are_read_and_it_is_left_alone(pacific, tmp_path):
    pacific.write_shapes("d.json", {"Old": ISLAND})
    convert(pacific, "d.json", tmp_path / "d.gpkg", "-lco", "SPATIAL_INDEX=NO")
    editor = sqlite3.connect(tmp_path / "d.gpkg", isolation_level=None)
    editor.execute("pragma journal_mode = wal")
    shutil.copy(tmp_path / "d.gpkg", pacific.folder)
    assert list(pacific.districts("d.gpkg")) == ["Old"]
    editor.execute("update d set name = 'New'")
    shutil.copy(tmp_path / "d.gpkg-wal", pacific.folder)
    editor.close()
    before = {file: file.read_bytes() for file in pacific.folder.glob("d.gpkg*")}
    assert list(pacific.districts("d.gpkg")) == ["New"]
    assert {file: file.read_bytes() for file in pacific.folder.glob("d.gpkg*")} == before
