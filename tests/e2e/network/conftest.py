import contextlib

import pytest
from forge import Forge
from keys import KEY
from layers import policy_option


@pytest.fixture
def ruled(common, secure):
    """Runs a script under a policy, as a caller who has KEY and trusts the tests' servers."""

    class Ruled:
        def sh(self, script, *options, env=secure.trust, **keys):
            return common.sh(script, *policy_option(common.user, **keys), *options, env={"KEY": KEY, **env})

        def session(self, script, *options, **keys):
            policy = policy_option(common.user, **keys)
            return common.session(script, *policy, *options, env={"KEY": KEY, **secure.trust})

    return Ruled()


@pytest.fixture(scope="module")
def code_host(root, internet):
    """It holds port 22 of origins.PUBLIC, so it stops when a file of tests is done."""
    with contextlib.ExitStack() as stack:
        yield Forge(stack)
