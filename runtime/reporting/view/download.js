// The results with their verdicts, in the command line's formats.
import { withoutPictures } from "./batch.js";
import { make, settings } from "./dom.js";

const NO_VERDICT = { verdict: null, verdict_name: null, verdict_time: null };
const NOT_KEPT_AS_TEXT = new RegExp(`^(?:${settings.notKeptAsText})$`, "is");

function judgedResults(batch) {
  return [...batch.entries.values()].map(({ result, rows }) => {
    const plain = withoutPictures(result);
    return { ...plain, seals: plain.seals.map((seal, index) => ({ ...seal, ...(batch.verdictOf(rows[index]) ?? NO_VERDICT) })) };
  });
}

function csvCell(value) {
  if (Array.isArray(value)) value = value.join(" | ");
  if (typeof value === "boolean") return value ? "True" : "False";
  const text = typeof value === "string" && NOT_KEPT_AS_TEXT.test(value) ? `'${value}` : String(value ?? "");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function csvOf(results) {
  const columns = [...settings.columns, ...Object.keys(NO_VERDICT)];
  const lines = results.flatMap((result) => (result.seals.length ? result.seals : [{}]).map((seal) => {
    const [x0, y0, x1, y1] = seal.box ?? [];
    const fields = { ...result, ...seal, x0, y0, x1, y1, nearest: seal.candidates?.[0]?.name };
    return columns.map((column) => csvCell(fields[column]));
  }));
  // Without the mark, Excel reads UTF-8 as the local code page.
  return `\ufeff${[columns, ...lines].map((cells) => `${cells.join(",")}\r\n`).join("")}`;
}

/** `format` is "csv" or "json". */
export function download(batch, format) {
  const results = judgedResults(batch);
  const href = URL.createObjectURL(new Blob([format === "csv" ? csvOf(results) : JSON.stringify(results, null, 1)]));
  make("a", { href, download: `sealmatch-results.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
