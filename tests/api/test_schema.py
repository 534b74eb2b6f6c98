"""Requests made up from the OpenAPI document, valid and not, never break the server."""

import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api.support import ONE_RUN, SMALL, ok
from tests.support.generated import generate_study

EXAMPLES = 12


@pytest.fixture(scope="module")
def schema(api, shared_store):
    """Over studies in several states."""
    generate_study(shared_store, SMALL | {"seeds": [1, 2]})
    generate_study(shared_store, ONE_RUN, progress=0.7)
    ok(api.post("/studies", json=ONE_RUN), 201)
    ok(api.post("/studies/1/replays", json={"baseline": "straight"}))
    return schemathesis.openapi.from_url(str(api.base_url.join("/openapi.json")))


def test_no_request_gives_a_server_error(schema):
    operations = [result.ok() for result in schema.get_all_operations()]
    # Streams never end, and a study must not be deleted before the others have had it.
    operations = [each for each in operations if not each.path.endswith("/events")]
    operations.sort(key=lambda each: ("get", "post", "delete").index(each.method))
    statuses = set()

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
        def send(case, known_id):
            for name in case.path_parameters or ():
                if known_id and name.endswith("_id"):
                    case.path_parameters[name] = known_id
            response = case.call(timeout=120)
            case.validate_response(response, [not_a_server_error, response_schema_conformance])
            statuses.add(response.status_code)

        send()

    assert len(operations) > 30
    assert {200, 201, 204, 404, 409, 422} <= statuses
