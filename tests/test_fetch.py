"""`fetch`, against a local server with the hosts' layout."""

import gzip
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from bibletensor.data.catalogues import read_catalogue
from bibletensor.data.collections import EBIBLE, EDINBURGH
from bibletensor.data.discovery import SAMPLE, find_inputs
from bibletensor.data.downloads import RETRIES
from bibletensor.data.folders import sources_folder
from bibletensor.data.universal_dependencies import choose_treebank
from bibletensor.formats.bibles import read_verses

SPANISH = (SAMPLE / "bibles/spa.xml").read_bytes()
TREEBANK = (SAMPLE / "treebanks/spa-train.conllu").read_bytes()
CUT_SHORT = b"The server promises more than this."
BUSY = 503


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        """A file is its content, a status, or a list of these for one request after another."""
        path = unquote(self.path[1:])
        self.server.requests.append(path)
        answer = self.server.files.get(path, 404)
        if isinstance(answer, list):
            answer = answer.pop(0)
        if isinstance(answer, int):
            self.send_error(answer)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(answer) + 100 if answer is CUT_SHORT else len(answer))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files = {}
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(cli, server):
    def run(*arguments, status=0):
        return cli("fetch", *arguments, "--mirror", f"http://127.0.0.1:{server.server_port}", status=status)

    return run


def edinburgh(server, *rows):
    """Serve a catalogue and its Bibles, from rows of a file's name, its language and its content."""
    catalogue = "Filename,ISO_639-3\n" + "".join(f"{name},{code}\n" for name, code, _ in rows)
    server.files[f"{EDINBURGH}/metadata.csv"] = catalogue.encode()
    for name, _, content in rows:
        server.files[f"{EDINBURGH}/bibles/{Path(name).name}"] = content


def treebank(server, name, prefix, splits=("train", "dev", "test"), licence="CC BY 4.0", readme="README.md"):
    repository = f"UniversalDependencies/UD_{name}/r2.15"
    server.files[f"{repository}/LICENSE.txt"] = b"The texts are in the public domain."
    server.files[f"{repository}/{readme}"] = f"# Summary\r\n\r\nLicense: {licence}\r\nGenre: news\r\n".encode()
    for split in splits:
        server.files[f"{repository}/{prefix}-ud-{split}.conllu"] = TREEBANK


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("about.xml", "<about/>")
        file.writestr("../The Bible.XML", content)
    return archive.getvalue()


def files_in(folder):
    return sorted(path.name for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture
def spanish_source(server, monkeypatch):
    """The recommended Spanish source, with the sample's Bible and its checksum."""
    source = next(row for row in read_catalogue("sources") if row["language"] == "spa")
    source["sha256"] = hashlib.sha256(SPANISH).hexdigest()
    monkeypatch.setattr("bibletensor.data.sources.read_catalogue", lambda _: [source])
    server.files[source["remote"]] = zipped(SPANISH)
    treebank(server, "Spanish-AnCora", "es_ancora", licence="CC BY-NC 4.0")
    return source


def test_two_commands_give_a_tagger_for_the_users_bible_alone(cli, fetch, spanish_source):
    train = ("train", f"data.bibles={SAMPLE / 'bibles/ita.txt'}", "tagger=tnt", "out=run")
    assert "bibletensor fetch sources" in cli(*train, status=1).err

    notes = fetch("sources").err
    assert "non-commercial use only: UD_Spanish-AnCora." in notes
    assert "differ" in notes
    assert (sources_folder() / "bibles/spa.xml").read_bytes() == SPANISH

    cli(*train)
    assert files_in("run/models") == ["ita.safetensors", "spa.supervised.safetensors"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(zipped(b"other"), "wrong checksum"), (b"PK", "damaged archive")],
    ids=["other", "damaged"],  # An archive holds the time, and each process must name its tests alike.
)
def test_a_wrong_archive_is_not_kept(fetch, server, spanish_source, content, message):
    server.files[spanish_source["remote"]] = content
    assert message in fetch("sources", status=1).err
    assert files_in(sources_folder() / "bibles") == []


def test_a_file_that_is_there_is_never_replaced(fetch, server, spanish_source):
    fetch("sources")
    fetch("sources")
    assert server.requests.count(spanish_source["remote"]) == 1
    bible = sources_folder() / "bibles/spa.xml"
    bible.write_text("mine")
    assert "other content" in fetch("sources", status=1).err
    assert bible.read_text() == "mine"


def test_the_real_sources_match_their_checksums_and_are_found(fetch, server, shared):
    sources = read_catalogue("sources")
    server.files[f"{EBIBLE}/metadata/vref.txt"] = b"MRK 1:1\n"
    for source in sources:
        content = b"\n"
        if source["sha256"]:
            content = gzip.decompress((shared / f"bibles/{source['language']}.xml.gz").read_bytes())
        server.files[source["remote"]] = zipped(content) if source["remote"].endswith(".zip") else content
        prefix = choose_treebank(source["treebank"]).file_name("dev").partition("-")[0]
        treebank(server, source["treebank"], prefix)
    fetch("sources")
    inputs = find_inputs([SAMPLE / "bibles/nld.txt"])
    assert inputs.sources == [source["language"] for source in sources]
    assert len(inputs.sources) == 17


def test_what_is_fetched_trains_in_the_papers_setting(cli, fetch, server):
    edinburgh(server, ("Spanish.xml", "spa", SPANISH), ("Italian.xml", "ita", SPANISH), ("Thai.xml", "tha", 500))
    treebank(server, "Spanish-AnCora", "es_ancora")
    assert fetch("edinburgh", "es", "Italian").out.count("CC0") == 2
    assert "es_ancora-ud-train.conllu\tCC BY 4.0\n" in fetch("ud", "spa").out
    cli("train", "data=edinburgh", "rounds=1", "out=run")
    assert Path("run/models/ita.safetensors").exists()


def test_a_bad_download_leaves_no_file_and_costs_no_other(fetch, server):
    edinburgh(
        server,
        ("Latin.xml", "lat", CUT_SHORT),
        ("Wolof-NT.xml", "wol", b"not what its checksum says"),
        ("Shona.xml", "sna", 404),
        ("Thai-tok.xml", "tha", SPANISH),
        ("Q'eqchi'.xml", "kek", SPANISH),
        ("../../Zarma.xml", "dje", SPANISH),
    )
    error = fetch("edinburgh", status=1).err
    assert "Wolof-NT.xml came with the wrong checksum" in error
    assert "Latin.xml" in error
    assert "Shona.xml answers 404" in error
    assert files_in(".") == files_in("data/edinburgh") == ["Q'eqchi'.xml", "Zarma.xml"]


def test_only_a_failure_that_may_pass_is_tried_again(fetch, server):
    edinburgh(
        server, ("Latin.xml", "lat", [BUSY, CUT_SHORT, SPANISH]), ("Thai.xml", "tha", BUSY), ("Shona.xml", "sna", 404)
    )
    fetch("edinburgh", status=1)
    assert Path("data/edinburgh/Latin.xml").read_bytes() == SPANISH
    assert server.requests.count(f"{EDINBURGH}/bibles/Thai.xml") == 1 + RETRIES
    assert server.requests.count(f"{EDINBURGH}/bibles/Shona.xml") == 1


def test_a_mirror_that_never_answers_stops_the_command_at_once(fetch, server, monkeypatch):
    monkeypatch.setattr(Host, "do_GET", lambda handler: server.requests.append(handler.path))
    assert "Check the connection" in fetch("sources", status=1).err
    assert len(server.requests) == 1 + RETRIES


def test_a_bible_that_was_renamed_after_the_catalogue_is_asked_for_by_its_new_name(fetch, server):
    edinburgh(server, ("Campa-NT.xml", "cni", 404))
    fetch("edinburgh", "cni", status=1)
    assert server.requests[1:] == [f"{EDINBURGH}/bibles/Ashaninka-NT.xml"]


def test_ebible_comes_with_its_references_and_licence_and_without_private_projects(fetch, server):
    server.files[f"{EBIBLE}/metadata/licences.tsv"] = (
        b"ID\tFile\tLicence Type\tLicence Version\n"
        b"amn_n\tprojects/amn_n/copr.htm\tby-nc-nd\t4.0\n"
        b"amnNT\tprivate_projects/amnNT/copr.htm\tUnknown\t\n"
        b"udi\tprivate_projects/udi/copr.htm\tUnknown\t\n"
    )
    server.files[f"{EBIBLE}/metadata/vref.txt"] = b"MRK 1:1\n"
    server.files[f"{EBIBLE}/corpus/amn-amn_n.txt"] = b"Word\n"
    outcome = fetch("ebible", "amn", "--to", "my [data]")
    assert "CC BY-NC-ND 4.0" in outcome.out
    assert "amn-amnNT.txt is left out" in outcome.err
    assert read_verses(Path("my [data]/ebible/amn-amn_n.txt"))[0].text == "Word"
    assert "only as a private project" in fetch("ebible", "udi", status=1).err
    assert [path for path in server.requests if "/corpus/" in path] == [f"{EBIBLE}/corpus/amn-amn_n.txt"]


@pytest.mark.parametrize("readme", ["README.md", "README.txt"])
def test_a_treebanks_licence_is_the_one_in_its_readme(fetch, server, readme):
    treebank(server, "Greek-GDT", "el_gdt", licence="CC BY-NC-SA 3.0", readme=readme)
    outcome = fetch("ud", "ell")
    assert outcome.out.count("\tCC BY-NC-SA 3.0\n") == 3
    assert "non-commercial use only: UD_Greek-GDT." in outcome.err


@pytest.mark.parametrize(
    ("name", "prefix", "parts"),
    [
        ("Russian-SynTagRus", "ru_syntagrus", "a b c"),
        ("German-HDT", "de_hdt", "a-1 a-2 b-1 b-2"),
        ("Czech-PDT", "cs_pdt", "ca ct la lt ma mt va"),
    ],
)
def test_a_training_set_in_parts_comes_whole(fetch, server, name, prefix, parts):
    splits = ["test", *(f"train-{part}" for part in parts.split())]
    treebank(server, name, prefix, splits)
    assert "No training set" not in fetch("ud", f"UD_{name}").err
    assert files_in("data/ud") == [f"{prefix}-ud-{split}.conllu" for split in splits]


def test_a_treebank_without_a_training_set_is_pointed_out(fetch, server):
    treebank(server, "Mbya_Guarani-Thomas", "gun_thomas", ["test"])
    assert "No training set was found for UD_Mbya_Guarani-Thomas" in fetch("ud", "Mbya_Guarani").err


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("UD_Naija-NSC", "pcm_nsc"),
        ("Naija", "pcm_nsc"),
        ("pcm", "pcm_nsc"),
        ("UD_Mbya_Guarani-Dooley", "gun_dooley"),
        ("North Sami", "sme_giella"),
        ("UD_Turkish_German-SAGT", "qtd_sagt"),
        ("Slovene", "sl_ssj"),
        ("nor", "no_bokmaal"),
        ("nno", "no_nynorsk"),
        ("English-GUM", "en_gum"),
    ],
)
def test_a_treebank_is_found_by_any_of_its_names(name, prefix):
    assert choose_treebank(name).file_name("test") == f"{prefix}-ud-test.conllu"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ebible", "Name some"),
        ("edinburgh xyz", "nothing for xyz"),
        ("sources wol", "Choose from: bul"),
        ("ud xyz", "UD_English-GUM"),
        ("ud UD_Catalan-AnCora", "ca_ancora"),
    ],
)
def test_a_mistake_is_explained(fetch, server, arguments, message):
    edinburgh(server)
    assert message in fetch(*arguments.split(), status=1).err
