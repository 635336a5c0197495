import csv
import gzip
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from learners.web.contexts import Context, pack
from learners.web.strategy import Objective, Strategy
from twin.errors import InputError
from twin.training.web import learn
from twin.web.corpora import Classes, read_corpus

LOG = """\
10.0.0.1 - - [02/Jan/2026:10:00:00 +0000] "GET /wiki/tea?x=1 HTTP/1.1" 200 5 "-" "Firefox" class=benign
10.0.0.2 - - [02/Jan/2026:10:00:01 +0000] "GET / HTTP/1.1" 200 5 "http://a.example/" "a \\"bot\\"" "-"
10.0.0.1 - - [02/Jan/2026:10:20:00 +0000] "GET /wiki/river HTTP/1.1" 200 5 "-" "Firefox" class=benign
10.0.0.2 - - [02/Jan/2026:10:00:02 +0000] "GET /.env HTTP/1.1" 404 5 "-" "a \\"bot\\"" Scanner
10.0.0.1 - bob [02/Jan/2026:12:00:00 +0100] "POST /wiki/tea HTTP/1.1" 200 - "-" "Firefox" class=benign
10.0.0.3 - - [02/Jan/2026:11:00:00 +0000] "\\x16\\x03" 400 0 label=hostile
10.0.0.4 - - [02/Jan/2026:11:00:0
"""
FIRST = [
    (Context("GET", "/wiki/tea?x=1", "Firefox"), "benign"),
    (Context("GET", "/", r"a \"bot\"", "http://a.example/"), "scanner"),
    (Context("POST", "/wiki/tea", "Firefox"), "benign"),
    (Context(r"\x16\x03", ""), "hostile"),
]
LINES = "".join(json.dumps(context._asdict() | {"class": name}) + "\n" for context, name in FIRST)


def sessions_of(path, classes=None):
    corpus = read_corpus(path, Classes(Objective(), classes))
    return [(pack(corpus.prints[..., at, None]), corpus.names[of]) for at, of in zip(corpus.context, corpus.kind)]  # noqa: B905


@pytest.mark.parametrize("text", [LOG, LINES], ids=["log", "lines"])
@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n\r\n").encode("utf-8-sig"))]
)
def test_both_formats_give_the_first_requests(tmp_path, capsys, text, saved):
    (tmp_path / "corpus").write_bytes(saved(text))
    assert sessions_of(tmp_path / "corpus") == [(context.fingerprint(), name) for context, name in FIRST]
    assert ("Skipped 1 lines" in capsys.readouterr().err) == (text is LOG)


def test_patterns_label_a_session_by_any_of_its_requests(tmp_path):
    (tmp_path / "log").write_text(LOG.replace(" class=benign", "").replace(" Scanner", ""))
    (tmp_path / "classes").write_text(
        "classes:\n  prober: {match: '/\\.env', rewards: [0, 0.9, 0.3]}\n  benign: {match: .}\n"
    )
    names = [name for _, name in sessions_of(tmp_path / "log", tmp_path / "classes")]
    assert names == ["benign", "prober", "benign", "hostile"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "corpus: holds no requests"),
        (LOG.encode("utf-16"), "corpus:1: expected UTF-8"),
        (LOG.replace(" Scanner", "").encode(), "corpus:2: this session has no class"),
        (LOG.replace("=hostile", "=hostil").encode(), "corpus:6: .*hostile"),
        (b'{"path": "/", "class": "benign"}\n{"class": "benign"}', "corpus:2: target: Field required"),
        (b'{"path": "/", "class": "benign"}\n{"path": ', "corpus:2: expected one JSON object"),
        (b"[" * 100_000, "corpus:1: expected one JSON object"),
    ],
    ids=range(7),
)
def test_a_bad_corpus_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "corpus").write_bytes(content)
    with pytest.raises(InputError, match=message):
        sessions_of(tmp_path / "corpus")


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([LOG, LINES]), st.integers(0, 500), st.integers(0, 9), st.text(max_size=5))
def test_a_damaged_corpus_is_read_or_refused(tmp_path, text, at, cut, put):
    (tmp_path / "corpus").write_text(text[:at] + put + text[at + cut :])
    try:
        assert 1 <= len(sessions_of(tmp_path / "corpus")) <= 6
    except InputError as error:
        assert "corpus:" in str(error)


def test_a_strategy_beats_the_baselines_on_new_sessions(twin):
    trained = twin("train web --set rounds=50000 -o web.json")
    found = twin("evaluate web.json never cheap always untrained --episodes 30 --csv out.csv --report out.html")
    assert (found["episodes"], found["steps"]) == (30, 3000)
    assert found["mean"] == pytest.approx(trained["value"], abs=0.04)
    _, never, *others = found["strategies"]
    assert all(each["difference"]["ci95"][1] < 0 for each in [never, *others])
    benign = ["reader", "shopper", "member", "crawler", "feed-reader", "api-client", "monitor"]
    assert never["mean"] == pytest.approx(sum(never["actions"][name][0] for name in benign) / 3000)
    assert len(list(csv.reader(Path("out.csv").read_text().splitlines()))) == 1 + 5 * 30
    assert Path("out.html").read_text().count("<svg") == 2


def test_a_strategy_keeps_its_corpus_but_none_of_its_text(twin):
    Path("log").write_text(LOG)
    trained = twin("train web log --method clusters --set rounds=20000 --set c=0.4 -o web.json")
    assert (trained["sessions"], trained["classes"], trained["value"]) == (4, 3, pytest.approx(trained["upper"]))
    assert "wiki" not in Path("web.json").read_text()
    for more in ("", "--model log"):
        assert twin(f"evaluate web.json {more}")["mean"] == pytest.approx(trained["value"], abs=0.02)


def test_compare_runs_what_train_does(twin):
    study = twin("compare --problem web --seeds 2 --seed 4 --set rounds=3000 --set radius=0.3 --report out.html")
    alone = twin("train web --method clusters --seed 5 --set rounds=3000 --set radius=0.3 -o web.json")
    assert study["methods"][1]["runs"][1]["mistakes"] == alone["mistakes"]
    assert "<svg" in Path("out.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train web --set radius=0.1 -o x", "no such setting"),
        ("train web --set classes=x -o x", "only for a corpus file"),
        ("evaluate web.json sometimes", "not one of never"),
        ("evaluate web.json --episodes 100000", "limit"),
        ("evaluate web.json --attacker x", "do not apply"),
        ("evaluate web.json --live --replicas 2", "one proxy learns"),
        ("evaluate cut.json", "columns differ"),
    ],
)
def test_bad_input_is_refused(twin, trained, line, message):
    Path("web.json").write_text(trained.model_dump_json())
    cut = trained.model_dump()
    cut["cover"]["mean"].pop()
    Path("cut.json").write_text(json.dumps(cut))
    with pytest.raises(InputError, match=message):
        twin(line)


def test_ctrl_c_keeps_what_was_learnt(corpus):
    def progress(done, total):
        if done > 5000:
            raise KeyboardInterrupt

    run = learn(Strategy(method="cmabfas"), corpus, 10**9, progress=progress)
    assert run.interrupted and sum(run.strategy.cover.samples[:3]) == run.summary["rounds"] < 10_000
