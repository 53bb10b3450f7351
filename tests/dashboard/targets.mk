.PHONY: lint-dashboard

# `lint-typescript` runs the linter over the dashboard too.
lint-dashboard:
	clients/typescript/node_modules/.bin/tsc -p tests/dashboard
