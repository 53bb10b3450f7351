.PHONY: lint-dashboard dashboard-screenshot

# `lint-typescript` runs the linter over the dashboard too.
lint-dashboard:
	clients/typescript/node_modules/.bin/tsc -p tests/dashboard

dashboard-screenshot: setup ## Redraw docs/dashboard.png from docs/performance.json
	python -m tests.dashboard.screenshot docs/performance.json docs/dashboard.png
