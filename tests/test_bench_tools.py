from xml.etree import ElementTree

from bench import compare, publish


def test_a_slowdown_must_show_in_most_process_pairs():
    noisy, slow = [1.0, 1.4, 0.98, 1.3, 1.02], [1.2, 0.9, 1.18, 1.22, 1.19]
    pairs = [{"noisy": a, "slow": b} for a, b in zip(noisy, slow, strict=True)]
    assert compare.slower_cases(pairs) == ["slow"]


def test_results_replace_their_own_section_alone(tmp_path):
    ours, other = "<!-- bench/a.py -->", "<!-- bench/b.py -->"
    (page := tmp_path / "performance.md").write_text(f"{ours}\nstale\n{ours}\n{other}kept{other}")
    entries = [
        {"name": name, "p50": seconds, "p99": seconds, "rounds": 3, "note": ""}
        for name, seconds in (("reference", 2.0), ("native", 0.004))
    ]
    publish.write_docs({"a.py": dict.fromkeys(publish.CHARTED, entries)}, tmp_path)
    text = page.read_text(encoding="utf-8")
    assert "| native | 4 ms | 500× |" in text
    assert "stale" not in text
    assert text.endswith(f"{ours}\n{other}kept{other}")
    assert "500× (4 ms)" in ElementTree.parse(tmp_path / "speed.svg").getroot().itertext()
