/** What to do first. */

import { api, apiKey } from "./api.js";
import { backendTable } from "./backends.js";
import { button, card, heading, note } from "./dom.js";
import { h } from "./patch.js";
import { link } from "./visit.js";

/** @import { Page } from "./visit.js" */

const REFRESH_MS = 2000;
const FIRST_JOB = `ciphermill keygen --scheme fv --params seal-8192 --out keys
ciphermill encrypt --keys keys --out a.bin 1,2,3
ciphermill fv multiply a.bin a.bin --keys keys --out square.bin
ciphermill decrypt --keys keys square.bin`;

/** @type {Page} */
export async function startPage(visit) {
  const [{ items: jobs }, { backends }, { operator }] = await Promise.all([
    api("get /v1/jobs", { query: { limit: 1, outputs: false } }),
    api("get /v1/backends"),
    api("get /v1/usage"),
  ]);
  const latest =
    jobs[0] && h("a", { href: link("job", { id: jobs[0].id }) }, "See your latest job");
  const measure = visit.action(async () => {
    const { id } = await api("post /v1/benchmarks", { json: {} });
    location.hash = link("benchmarks", { run: id });
  });
  const content = [
    heading("Get started"),
    card(
      "1. Measure this machine",
      h("p", {}, "A short run times each backend, beside SEAL, gmpy2 and the papers’ figures."),
      operator
        ? button("measure", "Run the benchmarks", measure, "primary")
        : note("Starting a run needs an operator’s API key."),
    ),
    card(
      "2. Send a job",
      h(
        "p",
        {},
        "This squares an encrypted vector and prints 1,4,9. The secret key stays with you.",
      ),
      h("pre", { tabIndex: 0 }, commands()),
      h("p", { role: "status" }, latest ?? "No job has arrived yet."),
    ),
    card("3. See what can run here", backendTable(backends)),
  ];
  return { content, refreshMs: REFRESH_MS };
}

function commands() {
  const url = new URL(".", location.href).href.replace(/\/$/, "").replaceAll("'", "%27");
  const key = apiKey.get() ? "export CIPHERMILL_API_KEY='your key'\n" : "";
  return `export CIPHERMILL_URL='${url}'\n${key}${FIRST_JOB}`;
}
