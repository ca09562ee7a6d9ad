"""A study of one predictor, whose forecasts can be told where to put a storm."""

import json

import numpy as np
import shapely
import xarray as xr
from product import Study, box

TIMES = xr.date_range("2023-08-01", periods=40, freq="6h")
START = np.datetime64("2024-01-01", "ns")


class StormStudy(Study):
    """The cloud is cold where `w500` is high. The sources reach a degree beyond the region."""

    model = "mos"

    def __init__(self, folder, west, south):
        super().__init__(folder)
        self.west, self.south = west, south
        self.coarse = self.axes(13)

    def axes(self, nodes):
        span = np.linspace(-1, 2, nodes)
        return {"latitude": self.south + span[::-1], "longitude": self.west + span}

    def write_sources(self, imagery=None, predictors=None, times=TIMES, **settings):
        values = np.random.default_rng(0).normal(size=(len(TIMES), 13, 13))
        field = xr.DataArray(values, {"time": TIMES, **self.coarse})
        xr.Dataset({"w500": field}, attrs=predictors).to_netcdf(self.folder / "weather.nc")
        cloud = (245 - 25 * field.interp(**self.axes(61))).clip(185, 300)
        xr.Dataset({"tbb": cloud}, attrs=imagery).to_netcdf(self.folder / "imagery.nc")
        whole = {
            "region": box(self.south + 1, self.south, self.west, self.west + 1, 0.05),
            "period": {"start": "2023-08-01", "end": "2023-08-10"},
            "era5": {"path": "weather.nc", "variables": ["w500"]},
            "himawari": {"path": "imagery.nc"},
            "forecast": {"path": "run.nc", "hours": 0},
            "split": {"val": 0.3, "gap_hours": 0},
            "models": {"mos": {"arch": "mos"}},
        }
        return self.configure(times=None if times is None else times.values, **whole | settings)

    def train(self, *arguments, **more):
        self.write_sources(*arguments, **more).run("run", "calibrate")
        self.write_run()
        return self

    def write_run(self, name="run.nc", storm=(0.5, 0.5), peak=4, **attributes):
        """`storm` is in degrees east and north of the south-west corner; None for clear skies."""
        x, y = np.meshgrid(self.coarse["longitude"] - self.west, self.coarse["latitude"] - self.south)
        values = np.where(np.hypot(x - storm[0], y - storm[1]) < 0.1, peak, -2.0) if storm else 0 * x - 2
        field = xr.DataArray(values[None], {"time": [START], **self.coarse})
        xr.Dataset({"w500": field}, attrs=attributes).to_netcdf(self.folder / name)

    def area(self, status, threshold=220):
        features = json.loads((self.products / "warnings.geojson").read_text())["features"]
        chosen = [
            shapely.geometry.shape(feature["geometry"])
            for feature in features
            if (feature["properties"]["status"], feature["properties"]["threshold_k"]) == (status, threshold)
        ]
        return shapely.union_all(chosen)

    def cold_places(self, threshold=220):
        """Longitudes and latitudes, in the satellite's view."""
        cloud = xr.load_dataset(self.products / "forecast.nc", decode_timedelta=False).tbb[0]
        x, y = np.meshgrid(cloud.longitude, cloud.latitude)
        return x[cloud <= threshold], y[cloud <= threshold]

    def page(self):
        return (self.products / "index.html").read_text()

    def districts(self, file, *arguments):
        self.forecast("--set", f"forecast.districts={file}", *arguments)
        rows = self.table(self.products / "districts.csv")
        return {row["district"]: row for row in rows if row["threshold_k"] == "220"}

    def write_shapes(self, file, shapes, **more):
        features = [
            {"type": "Feature", "properties": {"name": name}, "geometry": shapely.geometry.mapping(shape)}
            for name, shape in shapes.items()
        ]
        collection = {"type": "FeatureCollection", "features": features, **more}
        (self.folder / file).write_text(json.dumps(collection))
        return collection
