import type { Chart } from "../../service/ciphermill_service/dashboard/static/chart.js";

declare global {
  interface HTMLElementTagNameMap {
    "ciphermill-chart": Chart;
  }
}
