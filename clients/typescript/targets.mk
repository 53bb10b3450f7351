NODE_BIN := clients/typescript/node_modules/.bin
# A field with a default may be left out of a request, so it stays optional.
GENERATE_SCHEMA := python -c 'import json; from ciphermill_service.api.app import bare_app; \
	print(json.dumps(bare_app().openapi()))' \
	| $(NODE_BIN)/openapi-typescript --default-non-nullable=false

.PHONY: typescript-schema lint-typescript

typescript-schema: setup ## Generate the TypeScript types from the OpenAPI schema
	$(GENERATE_SCHEMA) --output clients/typescript/src/schema.ts

lint-typescript:
	@$(GENERATE_SCHEMA) | diff -u clients/typescript/src/schema.ts - \
		|| { echo "The TypeScript types are out of date: run 'make typescript-schema'."; exit 1; }
	$(NODE_BIN)/biome ci --error-on-warnings
	$(NODE_BIN)/tsc -p clients/typescript
