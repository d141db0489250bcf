"""Prints a diagnosis as text."""

from moorage.rules.doctor.findings import Diagnosis
from moorage.rules.wording import count
from moorage_app.terminal import print_table, say


def print_diagnosis(diagnosis: Diagnosis) -> None:
    checks = diagnosis.checks
    print_table(("Check", "Status", "Detail"), ((c.name, c.status, c.detail) for c in checks))
    for check in checks:
        for finding in check.findings:
            say()
            say(f"{check.name}: {finding.problem}", style="bold red")
            say(f"  Fix: {finding.fix}")
        for warning in check.warnings:
            say()
            say(f"{check.name}: warning: {warning.problem}", style="yellow")
            say(f"  If that is not meant: {warning.fix}")
    findings = sum(len(check.findings) for check in checks)
    skipped = sum(check.status == "skipped" for check in checks)
    unchecked = f", and {count(skipped, 'check')} skipped" if skipped else ""
    say(f"\n{count(findings, 'finding') if findings else 'No findings'}{unchecked}.")
