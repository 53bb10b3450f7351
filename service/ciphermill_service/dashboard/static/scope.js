/** Whose jobs a page covers: the reader's own, or every tenant's. */

import { api } from "./api.js";
import { checkbox, warning } from "./dom.js";

/** @import { Visit } from "./visit.js" */

/** An address may ask for all tenants though the key in use may not see them. @param {Visit} visit */
export async function tenantScope(visit) {
  const { operator, tenant } = await api("get /v1/usage");
  const asked = visit.query.tenants === "all";
  /** @param {boolean} on */
  const change = (on) => visit.go({ tenants: on ? "all" : null, cursor: null, newer: null });
  const refusal = "These are your own jobs. Seeing all tenants’ needs an operator’s API key.";
  return {
    tenant,
    all: asked && operator,
    /** What a link carries, to keep the scope. */
    query: { tenants: asked && operator ? "all" : null },
    control: operator && checkbox("tenants", "All tenants", asked, change),
    caution: asked && !operator && warning(refusal),
  };
}

/** @typedef {Awaited<ReturnType<typeof tenantScope>>} Scope */
