"""examples/prometheus_rules.yml, judged by Prometheus's own `promtool` and against a real scrape."""

import re
import shutil
import subprocess

import pytest
import yaml
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from sessions_app.models import Tenant
from tests.fakes.model import Refusal
from tests.fakes.platform import BLOCKED, RateLimited
from tests.support.server import ROOT

FILE = ROOT / "examples/prometheus_rules.yml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(FILE.read_text("utf-8"))["groups"]
    for rule in group["rules"]
}
SUSPENDED = {"tenant_suspended": 1}


def health(kind, state="failing"):
    return {f"health kind={kind} name=x state={state}": 1}


def shares(metric, label, good, failed, others):
    return {f"{metric} {label}=failed": failed, f"{metric} {label}={good}": others}


def turns(failed, others):
    return shares("tenant_turns_recent", "status", "completed", failed, others)


def deliveries(failed, others):
    return shares("deliveries_recent", "state", "sent", failed, others)


# For each rule, series that fire it, and then several that must not. A series is a name and its labels.
CASES = {
    "Down": [{"up": 0}, {"up": 1}, {"up": 0, "up instance=other": 1}],
    "PartSilent": [{"pulse_age_seconds part=beat": "Inf"}, {"pulse_age_seconds part=beat": 15}],
    "QueueBehind": [
        {"queue_age_seconds queue=turns": 61},
        {"queue_age_seconds queue=turns": 5, "queue_age_seconds queue=turns_over_cap": 99},
    ],
    "TurnsOverCap": [
        {"queue_age_seconds queue=turns_over_cap": 61},
        {"queue_age_seconds queue=turns": 99, "queue_age_seconds queue=turns_over_cap": 5},
    ],
    "ChannelFailing": [health("channel"), health("channel", "untested") | health("agent")],
    "ModelFailing": [
        health("model"),
        health("agent", "working") | health("channel"),
        health("agent") | SUSPENDED,
    ],
    "IntegrationFailing": [health("mcp_server"), health("agent"), health("webhook") | SUSPENDED],
    "FallbackInUse": [{"fallback_turns_recent model=spare": 1}, turns(0, 9)],
    "TurnsFailing": [turns(3, 20), turns(2, 0), turns(3, 40)],
    "AnswersSlow": [
        {"answer_seconds quantile=0.5": 61},
        {"answer_seconds quantile=0.5": 9, "answer_seconds quantile=0.99": 300},
    ],
    "DeliveriesFailing": [deliveries(3, 20), deliveries(2, 0), deliveries(3, 40)],
    "DeliveriesStuck": [
        {"delivery_failures state=pending": 5},
        {"delivery_failures state=pending": 1, "delivery_failures state=held": 50},
        {"delivery_failures state=pending": 5} | SUSPENDED,
    ],
    "BudgetLow": [{"budget_used_ratio": 0.8}, {"budget_used_ratio": 0.79}, {"budget_used_ratio": 1}],
    "BudgetSpent": [
        {"budget_used_ratio": 1},
        {"budget_used_ratio": 0.99},
        {"budget_used_ratio": 1} | SUSPENDED,
    ],
    "AgentUnpriced": [{"agent_unpriced name=x": 1}, {"agent_unpriced name=x": 1} | SUSPENDED],
}


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on PATH")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def series(written, value, minutes):
    name, *pairs = written.split()
    labels = {"job": "throughline", "tenant": "acme"} | dict(pair.split("=") for pair in pairs)
    selector = ",".join(f'{label}="{one}"' for label, one in labels.items())
    values = f"{value} " * (minutes + 1)
    return {"series": f"{'throughline_' * (name != 'up')}{name}{{{selector}}}", "values": values}


def unit_test(alert, given, *, fires, minutes=20):
    firing = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
    expected = [{"labels": "{}", "value": 1}] if fires else []
    return {
        "interval": "1m",
        "input_series": [series(*one, minutes) for one in given.items()],
        "promql_expr_test": [{"expr": firing, "eval_time": f"{minutes}m", "exp_samples": expected}],
    }


@pytest.fixture
def troubled(metrics_text, telegram, api, rival, configure, model, crash):
    """A scrape of an install where a bit of everything has gone wrong."""
    spare = {"backend": "openai", "model": "m2", "base_url": model.base_url, "api_key": model.api_key}
    configure(models=[{"slug": "spare", **spare}], agents=[{"fallbacks": ["spare"]}])
    model.script(Refusal(401, "No."))
    telegram.say("falls back")
    telegram.fake.script(BLOCKED, RateLimited(3600))
    telegram.say("is not delivered", chat="2")
    model.script(Refusal(401, "No."), Refusal(401, "No."))
    telegram.say("fails", chat="3")
    telegram.receive("is running", chat="4")
    crash()
    api.post("/webhooks", {"url": model.base_url})
    configure(agents=[{"mcp_config": {"mcpServers": {"crm": {"url": model.base_url}}}}])
    configure(budget={"daily_cost": 1})
    Tenant.objects.filter(slug="rival").update(suspended_at=timezone.now())
    return metrics_text()


def test_promtool_accepts_the_rules_and_each_says_what_to_do():
    assert all(rule["annotations"].keys() == {"summary", "action"} for rule in RULES.values())
    assert f"{len(RULES)} rules found" in promtool("check", "rules", "--lint-fatal", str(FILE))


def test_each_rule_fires_and_keeps_quiet_when_it_should(tmp_path):
    assert {f"Throughline{name}" for name in CASES} == RULES.keys()
    tests = [
        unit_test(f"Throughline{name}", given, fires=not number)
        for name, cases in CASES.items()
        for number, given in enumerate(cases)
    ]
    # A burst of failures has left the metrics by the fifth minute.
    tests += [
        unit_test(f"Throughline{name}", CASES[name][0], fires=True, minutes=4)
        for name in ("TurnsFailing", "DeliveriesFailing")
    ]
    (path := tmp_path / "tests.yml").write_text(yaml.safe_dump({"rule_files": [str(FILE)], "tests": tests}))
    promtool("test", "rules", str(path))


def test_promtool_accepts_a_real_scrape(troubled):
    promtool("check", "metrics", input=troubled)


def test_every_metric_and_label_of_the_rules_is_in_a_real_scrape_and_the_manual_lists_them(troubled):
    scraped = {}
    for family in text_string_to_metric_families(troubled):
        for sample in family.samples:
            scraped.setdefault(sample.name, []).append(sample.labels)

    for alert, rule in RULES.items():
        text = " ".join([rule["expr"], *rule["annotations"].values()])
        assert set(re.findall(r"throughline_\w+", text)) <= scraped.keys(), alert
        selectors = re.findall(r"(throughline_\w+)(?:\{(.*?)\})?", rule["expr"])
        for name, matchers in selectors:
            for label, how, value in re.findall(r'(\w+)(=~|!=|=)"(.*?)"', matchers):
                seen = {labels[label] for labels in scraped[name]}
                assert set(value.split("|") if how == "=~" else [value]) <= seen, (alert, label)
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", rule["expr"]))))
        assert set(re.findall(r"\$labels\.(\w+)", text)) <= grouped, alert
        own = scraped[selectors[0][0]][0].keys() if selectors else set()
        assert grouped - {"job", "instance"} <= own, alert

    manual = (ROOT / "docs/monitoring.md").read_text("utf-8")
    assert [name for name in scraped if f"`{name.removeprefix('throughline_')}`" not in manual] == []
    assert [alert for alert in RULES if f"`{alert}`" not in manual] == []
