"""`fetch`, against a local server with the hosts' layout."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from bibletensor.data.collections import EBIBLE, EDINBURGH
from bibletensor.data.discovery import SAMPLE
from bibletensor.data.downloads import Download, download_all
from bibletensor.formats.bibles import read_verses
from bibletensor.runtime.monitor import Monitor

SPANISH, UD = (SAMPLE / "bibles/spa.xml").read_bytes(), "UniversalDependencies/UD_Spanish-AnCora/r2.15"
FILES = {
    f"{EDINBURGH}/metadata.csv": b"Filename,ISO_639-3\nSpanish.xml,spa\nQ'eqchi'.xml,kek\nThai-tok.xml,tha\n"
    b"Wolof-NT.xml,wol\nLatin.xml,lat\n../../Zarma.xml,dje\n",
    f"{EDINBURGH}/bibles/Spanish.xml": SPANISH,
    f"{EDINBURGH}/bibles/Q'eqchi'.xml": SPANISH,
    f"{EDINBURGH}/bibles/Zarma.xml": SPANISH,
    f"{EDINBURGH}/bibles/Wolof-NT.xml": b"not what its checksum says",
    f"{EDINBURGH}/bibles/Latin.xml": b"cut short",
    f"{EBIBLE}/metadata/licences.tsv": b"ID\tLicence Type\tLicence Version\nanh\tby-sa\t4.0\namn_n\tby-nd\t4.0\n",
    f"{EBIBLE}/metadata/vref.txt": b"MRK 1:1\n",
    f"{EBIBLE}/corpus/amn-amn_n.txt": b"Word\n",
    f"{UD}/LICENSE.txt": b"CC BY\n4.0",
    f"{UD}/es_ancora-ud-train.conllu": (SAMPLE / "treebanks/spa-train.conllu").read_bytes(),
    f"{UD}/es_ancora-ud-test.conllu": (SAMPLE / "treebanks/spa-dev.conllu").read_bytes(),
}


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        content = FILES.get(unquote(self.path[1:]))
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", len(content or "") + 100 * (content == b"cut short"))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_what_is_fetched_trains_in_the_papers_setting(cli, mirror):
    assert cli("fetch", "edinburgh", "es", "kek", "--mirror", mirror).out.count("CC0") == 2
    assert "es_ancora-ud-train.conllu\tCC BY 4.0" in cli("fetch", "ud", "spa", "--mirror", mirror).out
    assert "own treebank" in cli("train", "data=edinburgh", "out=run").out
    assert Path("run/models/kek.safetensors").exists()
    assert "own treebank" not in cli("train", "data=edinburgh", "recipe=best").out


def test_a_bad_download_leaves_no_file_and_costs_no_other(cli, mirror):
    error = cli("fetch", "edinburgh", "--mirror", mirror, status=1).err
    assert "Wolof-NT.xml came with the wrong checksum" in error
    assert "Latin.xml" in error
    files = sorted(str(path) for path in Path().rglob("*") if path.is_file())
    assert files == [f"data/edinburgh/{name}.xml" for name in ("Q'eqchi'", "Spanish", "Zarma")]


def test_a_file_that_is_there_is_never_replaced(mirror):
    file = Download(f"{EDINBURGH}/bibles/Spanish.xml", Path("a.xml"), "", hashlib.sha256(SPANISH).hexdigest())
    assert download_all(mirror, [file, file], Monitor()) == ([file, file], [])
    file.local.write_text("mine")
    assert "other content" in download_all(mirror, [file], Monitor())[1][0]
    assert file.local.read_text() == "mine"


def test_ebible_comes_with_its_references_and_licence(cli, mirror):
    assert "CC BY-ND 4.0" in cli("fetch", "ebible", "amn", "--to", "my [data]", "--mirror", mirror).out
    assert read_verses(Path("my [data]/ebible/amn-amn_n.txt"))[0].text == "Word"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ebible", "Name some"),
        ("edinburgh xyz", "nothing for xyz"),
        ("ud xyz", "UD_English-GUM"),
        ("ud UD_Catalan-AnCora", "ca_ancora"),
    ],
)
def test_a_mistake_is_explained(cli, mirror, arguments, message):
    assert message in cli("fetch", *arguments.split(), "--mirror", mirror, status=1).err
