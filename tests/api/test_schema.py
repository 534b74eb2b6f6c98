"""Requests made up from the OpenAPI document, valid and not, never break the server."""

import hypothesis
import pytest
import requests
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from mifi_backend.app import create_app
from tests.api.support import ONE_RUN, SMALL, ok
from tests.support.generated import generate_study
from tests.support.servers import AUTHORIZATION, local_settings

EXAMPLES = 12


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Making them up takes as long as answering them, so both databases get the same."""
    app = create_app(local_settings(tmp_path_factory.mktemp("schema")))
    operations = [
        each.ok() for each in schemathesis.openapi.from_dict(app.openapi()).get_all_operations()
    ]
    app.state.store.close()
    # Streams never end, and a study must not be deleted before the others have had it.
    operations = [each for each in operations if not each.path.endswith("/events")]
    operations.sort(key=lambda each: ("get", "post", "patch", "delete").index(each.method))
    assert len(operations) > 30
    made = []

    for operation in operations:
        modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(st.one_of(modes), st.sampled_from([1, 1, 2, 3, None]))
        def make(case, known_id):
            for name in case.path_parameters or ():
                if known_id and name.endswith("_id"):
                    case.path_parameters[name] = known_id
            made.append(case)

        make()
    return made


def test_no_request_gives_a_server_error(cases, api, shared_store):
    generate_study(shared_store, SMALL | {"seeds": [1, 2]})
    generate_study(shared_store, ONE_RUN, progress=0.7)
    ok(api.post("/studies", json=ONE_RUN), 201)
    ok(api.post("/studies/1/replays", json={"baseline": "straight"}))
    statuses = set()
    with requests.Session() as session:
        session.trust_env = False
        session.headers.update(AUTHORIZATION)
        for case in cases:
            response = case.call(str(api.base_url.join("/")), session, timeout=120)
            case.validate_response(response, [not_a_server_error, response_schema_conformance])
            statuses.add(response.status_code)
    assert {200, 201, 204, 404, 409, 422} <= statuses
