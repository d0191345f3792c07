import pytest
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
