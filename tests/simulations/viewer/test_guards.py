"""What the viewer refuses."""

import json
import os
import shutil
import socket

import pytest

from tests.support import TESTS, trustlayer
from tests.viewing import Reader

EPISODE = "arm=warrants&seed=0"
VIEWS = ["/", "/folder?in=run", "/arm?in=run", f"/agent?in=run&{EPISODE}", f"/order?in=run&{EPISODE}&order=1"]


@pytest.fixture
def served(finished_run, tmp_path):
    """A reader of a folder with one run. Another run lies beside that folder."""
    for name in ("root/run", "outside"):
        shutil.copytree(finished_run.path, tmp_path / name)
    return Reader(tmp_path / "root")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Sec-Fetch-Site": "same-origin", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Host": "127.0.0.1.example"}, 400),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_pages_and_the_user_are_answered(served, headers, status):
    for address in ("/folder?in=run", "/file?in=run&name=summary.json"):
        answer = served.get(address, headers=headers)
        assert answer.status_code == status and ("fraud" in answer.text) == (status == 200)


def test_the_page_for_another_site_links_to_no_other_host(served):
    assert 'href="//' not in served.get("http://127.0.0.1//other.example", headers={"Origin": "null"}).text


def test_it_only_reads(served):
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in served.folder.rglob("*")}

    before = state()
    assert {served.request(method, "/folder?in=run").status_code for method in ("POST", "PUT", "DELETE")} == {405}
    assert {served.get(address).status_code for address in VIEWS} == {200} and state() == before


def test_a_path_outside_the_folder_is_not_found(served):
    outside = served.folder.parent / "outside"
    (served.folder / "link").symlink_to(outside)
    for name in ("../outside", "run/../../outside", str(outside), "link", "run\0", "x" * 5000):
        assert served.get("/folder", params={"in": name}).status_code == 404
        assert served.get("/compare", params={"first": "run", "second": name}).status_code == 404
    for address in (
        "/file?in=run&name=../../outside/summary.json",
        "/file?in=run&name=SHA256SUMS",
        "/episode?in=run&arm=../../../outside/episodes/warrants&seed=0",
        f"/table?in=run&{EPISODE}&name=../../../../../outside/episodes/warrants/0/trades",
        "/static/%2e%2e/server.py",
    ):
        assert served.get(address).status_code == 404, address
    assert [row["folder"] for row in served.blocks("", "")["Results"]["rows"]] == ["run"]


@pytest.mark.parametrize("name", ["summary.json", "episodes/warrants", "episodes/warrants/0/trades.parquet"])
def test_a_link_that_leads_out_of_the_folder_is_not_followed(served, name):
    (served.folder / "run" / name).rename(served.folder.parent / "moved")
    (served.folder / "run" / name).symlink_to(served.folder.parent / "moved")
    assert {served.get(address).status_code for address in VIEWS[1:]} == {404}
    assert served.blocks("", "")["Results"]["rows"][0]["state"] == "unreadable"


def test_a_report_that_is_a_link_is_not_served_and_the_users_own_links_do_no_harm(served):
    for name in ("report.html", "notes"):
        (served.folder / "run" / name).unlink(missing_ok=True)
        (served.folder / "run" / name).symlink_to(served.folder.parent / "outside/report.html")
    assert served.get("/file?in=run&name=report.html").status_code == 404
    assert served.get("/folder?in=run").status_code == 200


def test_a_pipe_in_a_folder_is_not_waited_for(served):
    (served.folder / "run/summary.json").unlink()
    os.mkfifo(served.folder / "run/summary.json")
    assert served.get("/folder?in=run").status_code == 404


def test_no_class_that_a_folder_holds_or_names_is_imported(tmp_path):
    shutil.unpack_archive(TESTS / "formats/1/run.zip", tmp_path / "run")
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for file in (tmp_path / "mine.py", *tmp_path.glob("run/plugins/*/*.py")):
        file.write_text(trap)
    manifest, reader = json.loads((tmp_path / "run/scenario.json").read_text()), Reader(tmp_path)
    for key in ("trust_rule", "kind"):
        for table in manifest["scenario"]["arms"].values():
            table["market"][key] = next(iter(table["agents"].values()))["policy"] = f"{tmp_path}/mine.py:Mine"
        (tmp_path / "run/scenario.json").write_text(json.dumps(manifest))
        for view in ("folder", "arm", "episode", "agent", "decisions", "compare"):
            assert reader.get(f"/{view}?in=run&arm=model&seed=0&first=run&second=run").status_code == 200
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b'{"format": 1}', b'{"format": 9}'])
@pytest.mark.parametrize("name", ["scenario.json", "summary.json", "episodes/warrants/0/trades.parquet"])
def test_a_damaged_file_gets_a_message_and_leaves_the_list_whole(served, name, content):
    (served.folder / "run" / name).write_bytes(content)
    statuses = [served.get(address).status_code for address in (*VIEWS[:2], VIEWS[-1])]
    assert statuses[0] == 200 and 422 in statuses


def test_a_damaged_table_or_recording_is_named_and_the_runs_finding_is_still_shown(served):
    (served.folder / "run/episodes/warrants/1/rounds.parquet").write_bytes(b"")
    (served.folder / "run/episodes/warrants/0/._trades.parquet").write_bytes(b"from macOS")
    (served.folder / "run/answers/none").mkdir(parents=True)
    (served.folder / "run/answers/none/0.jsonl").write_text("junk\n")
    page = served.get("/folder?in=run").text
    assert "episodes/warrants/1/rounds.parquet is damaged" in page and "0.jsonl is damaged" in page
    assert "warrants changed fraud" in page and served.get(VIEWS[3]).status_code == 200


@pytest.mark.parametrize("query", ["round=-1", "round=7", "round=1e3", f"round={10**30}", "round=1&export=x.csv", ""])
def test_a_round_that_is_not_there_is_not_found(served, query):
    assert served.get(f"/round?in=run&{EPISODE}&{query}").status_code == 404
    assert served.get(f"/events?in=run&{EPISODE}&block=999999").status_code == 404


def test_a_missing_folder_and_a_taken_port_are_named(tmp_path):
    assert "is not a folder" in trustlayer("view", tmp_path / "runs").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in trustlayer("view", tmp_path, "--port", taken.getsockname()[1]).stderr
