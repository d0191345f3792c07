# The official MCP SDK, whose client the tests drive. It is fetched here because the tests themselves have no network.
MCP_SDK_VERSION := 1.32.3
MCP_SDK := build/mcp-sdk/$(MCP_SDK_VERSION)

.PHONY: mcp-sdk
mcp-sdk: $(MCP_SDK)
$(MCP_SDK):
	@mkdir -p $(@D) && echo '{"private": true}' >$(@D)/package.json
	$(call quietly,npm)cd $(@D) && npm install --silent --no-package-lock --no-audit --no-fund --ignore-scripts \
		--save-exact @modelcontextprotocol/sdk@$(MCP_SDK_VERSION) && touch $(@F)

# Without npm that one test is skipped, and says so.
e2e test-vm: $(if $(and $(shell command -v npm;),$(if $(ONLY),$(filter mcp tools/,$(ONLY)),all)),$(MCP_SDK))
