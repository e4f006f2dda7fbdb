import csv
import io
import json
import urllib.request

from tests.loopback.service import READER_TOKEN


def export(service, query):
    request = urllib.request.Request(
        f"{service.url}/v1/audit/export?{query}", headers={"Authorization": f"Bearer {READER_TOKEN}"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        assert response.headers["Transfer-Encoding"] == "chunked"
        return response.read().decode("utf-8-sig")


def test_an_export_has_every_event_that_matches(service):
    for number in range(230):
        service.ask("count_photos", {"n": 2**70 + number}, risk="read_only")
    service.ask("wipe_album")
    events = service.audit("tool=count_photos&limit=1000")
    assert len(events) == 230
    assert [json.loads(line) for line in export(service, "tool=count_photos").splitlines()] == events
    rows = list(csv.DictReader(io.StringIO(export(service, "tool=count_photos&format=csv"))))
    assert [(row["id"], json.loads(row["payload"])) for row in rows] == [(e["id"], e["payload"]) for e in events]


def test_no_cell_becomes_a_formula(service):
    texts = ["=1+1", "+1", "-1+1", "@SUM(1)", "\t=1", "\r=1", " =1", "a\n=1", "a;=1", 'a;"=1', "＝1", 'a",=1']
    for text in texts:
        scene = {"platform": "telegram", "id": "-55"}
        service.ask(text, {"text": text}, risk="read_only", turn_id=text, scene=scene, requester={"id": text})
    exported = export(service, "scene_id=-55&format=csv")
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(exported), delimiter=delimiter) for cell in row]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == []
    rows = list(csv.DictReader(io.StringIO(exported)))[::-1]
    assert [json.loads(row["payload"])["arguments"]["text"] for row in rows] == texts


def test_a_misspelt_filter_is_refused_and_not_ignored(service):
    for path in ("/v1/audit?cardid=a", "/v1/audit/export?cardid=a", "/v1/cards?cardid=a"):
        status, reply = service.request("GET", path)
        assert (status, "cardid" in reply["message"]) == (422, True)
