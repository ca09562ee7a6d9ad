"""ECMWF's open data on a loopback server, with synthetic fields in real GRIB."""

import json
import re
import threading
from datetime import datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import eccodes
import numpy as np

PATH = re.compile(r"/(\d{8})/(\d\d)z/([a-z-]+)/0p25/(\w+)/\1\2[0]{4}-(\d+)h-\4-(\w+)\.(index|grib2)")
MEMBERS = {"fc": [0], "cf": [0], "ef": [1, 2], "pf": [1, 2]}
LEVELS = [1000, 850, 700, 500, 250]


def has_river(lead):
    return lead % 12 == 0


def field(name, level, lead, member, latitudes, longitudes):
    y, x = np.meshgrid(latitudes, longitudes, indexing="ij")
    lift = np.exp(-((y - 22.2) ** 2 + (x - 89.4 - 0.3 * member - lead / 100) ** 2) / 0.2)
    # A band 30 degrees long, or a round patch as strong.
    stream = (abs(y - 22) < 2) & (abs(x - 90) < 15) if has_river(lead) else np.hypot(y - 22, x - 90) < 12
    temperature = 300 * (level / 1000) ** 0.165
    return {
        "t": temperature + (1.2 if level < 600 else -1.5) * lift,
        "r": 50 + 38 * np.tanh(1.5 * lift),
        "w": 0.05 - 1.1 * lift,
        "q": 0.01 * (level / 1000) ** 2 * (1 + 0.5 * lift),
        "u": 1 + 20.0 * stream,
        "v": 0.1 * lift,
        "sp": 101000 + 10 * lift,
        "gh": 5850 + 10 * lift,
        "mucape": 900 + 100 * lift,
        "tp": 1e-4 * lead**2 + 0 * lift,
    }[name]


@cache
def packed(name, level, lead, member, step):
    """Global, from 180 degrees, and packed with CCSDS. A level below 0 is a height in metres."""
    latitudes, longitudes = np.arange(90, -90.01, -step), np.arange(-180, 180, step)
    message = eccodes.codes_grib_new_from_samples(
        "regular_ll_pl_grib2" if level > 0 else "regular_ll_sfc_grib2"
    )
    keys = {"productDefinitionTemplateNumber": 1, "number": member} if member else {}
    if name == "tp":
        keys |= {
            "productDefinitionTemplateNumber": 11 if member else 8,
            "paramId": 228,
            "stepRange": f"0-{lead}",
        }
    else:
        keys |= {"shortName": name, "step": lead}
    keys |= {"typeOfLevel": "heightAboveGround"} if level < 0 else {}
    keys |= {"Ni": len(longitudes), "Nj": len(latitudes)} | ({"level": abs(level)} if level else {})
    corners = {
        "latitudeOfFirstGridPoint": 90,
        "latitudeOfLastGridPoint": -90,
        "longitudeOfFirstGridPoint": 180,
        "longitudeOfLastGridPoint": 180 - step,
        "iDirectionIncrement": step,
        "jDirectionIncrement": step,
    }
    for key, value in (keys | {key + "InDegrees": float(value) for key, value in corners.items()}).items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set(message, "packingType", "grid_ccsds")
    eccodes.codes_set(message, "bitsPerValue", 16)
    eccodes.codes_set_values(message, field(name, level, lead, member, latitudes, longitudes).ravel())
    return message


@cache
def step_file(day, hour, model, lead, kind, fields=(), step=0.5):
    """The GRIB file and its index."""
    grib, lines = b"", []
    usual = [(name, level) for name in ("wvutq" if "aifs" in model else "wvutqr") for level in LEVELS]
    for member in MEMBERS[kind]:
        for name, level in fields or [*usual, ("sp", 0)]:
            handle = packed(name, level, lead, member, step)
            eccodes.codes_set(handle, "dataDate", int(day))
            eccodes.codes_set(handle, "dataTime", 100 * int(hour))
            message = eccodes.codes_get_message(handle)
            entry = {
                "step": str(lead),
                "levtype": "pl" if level > 0 else "hl" if level else "sfc",
                "param": name,
                "_offset": len(grib),
                "_length": len(message),
            }
            lines.append(
                entry
                | ({"levelist": str(abs(level))} if level else {})
                | ({"number": str(member)} if member else {})
            )
            grib += message
    return grib, lines


class Mirror(ThreadingHTTPServer):
    """Serves runs up to `newest`, which has only its first step. `fault` says how each request fails."""

    making = threading.Lock()

    def __init__(self, newest=datetime.max, fault=lambda number: None, lacking=None, index=None, fields=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.newest, self.fault, self.lacking, self.index, self.requests = newest, fault, lacking, index, []
        self.fields = tuple(fields)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # the client hangs up on a whole file


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", cut=False, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def do_GET(self):
        mirror = self.server
        mirror.requests.append((self.path, self.headers["Range"]))
        fault = mirror.fault(len(mirror.requests))
        if fault == "busy":
            return self.reply(503)
        if isinstance(fault, int):
            return self.reply(fault)
        if mirror.index:
            return self.reply(200, mirror.index)
        day, hour, model, _, lead, kind, ending = PATH.fullmatch(self.path).groups()
        if (datetime.strptime(day + hour, "%Y%m%d%H"), int(lead)) > (mirror.newest, 0):
            return self.reply(404)
        with mirror.making:
            grib, lines = step_file(day, hour, model, int(lead), kind, mirror.fields)
        if ending == "index":
            text = "".join(
                json.dumps(line) + "\n" for line in lines if (line["param"], line["step"]) != mirror.lacking
            )
            return self.reply(200, text.encode()[: 150 if fault == "garbled" else None], cut=fault == "cut")
        if fault == "whole":
            return self.reply(200, grib)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = bytes(last + 1 - first) if fault == "garbled" else grib[first : last + 1]
        return self.reply(206, body, cut=fault == "cut", Content_Range=f"bytes {first}-{last}/{len(grib)}")
