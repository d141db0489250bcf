import base64
from datetime import timedelta

import pytest

from certs.issuing import new_authority, new_leaf, to_pem
from moorage_app.doctor.certificates import check_certificates
from tests.builders import NOW

CA, OTHER = new_authority(NOW - timedelta(days=100)), new_authority(NOW)
OLD = new_authority(NOW - timedelta(days=1800))


def encoded(*pairs):
    return base64.b64encode(to_pem(each.certificate for each in pairs)).decode()


def leaf(days_old=0, authority=CA):
    return encoded(new_leaf(authority, ["localhost"], NOW - timedelta(days=days_old)))


@pytest.mark.parametrize(
    ("bundle", "served", "problem"),
    [
        ([CA], leaf(), None),
        ([CA], None, None),
        ([CA], leaf(61), None),
        ([CA, OLD], leaf(authority=OLD), None),
        ([CA], leaf(80), "the serving certificate expires on 2030-01-11"),
        ([CA], leaf(91), "the serving certificate expired on 2029-12-31"),
        ([OLD], None, "the CA expires on 2030-01-26"),
        ([], leaf(), "a webhook has no caBundle"),
        ([OTHER], leaf(), "a webhook's caBundle does not trust"),
        ([CA], "", "the Secret moorage-certs holds no certificate"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) and " " in each else "",
)
def test_certificates(bundle, served, problem):
    webhooks = [{"clientConfig": {"caBundle": encoded(*bundle)}}]
    _, findings = check_certificates(webhooks, served, "ops", NOW)
    assert [each.problem[: len(problem or "")] for each in findings] == [problem] * bool(problem)
