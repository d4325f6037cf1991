// Calls to the server, with the key of this tab.

const BUSY_RETRIES = 5;

export const access = { key: "", role: null, max_body: Infinity };

/** `query` leaves out what is absent, and repeats a name for each item of an array. */
export async function call(method, path, { query = {}, file, json, signal, key = access.key } = {}) {
  if (file?.size > access.max_body) throw new Error(`the file is larger than the server's limit of ${access.max_body / 2 ** 20} MB`);
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((item) => [name, item]));
  const headers = { ...(key && { Authorization: `Bearer ${key}` }), ...(json && { "Content-Type": "application/json" }) };
  for (let tries = 0; ; tries++) {
    const response = await fetch(`v1/${path}?${new URLSearchParams(pairs)}`, { method, headers, signal, body: json ? JSON.stringify(json) : file })
      .catch(() => lost(file));
    if (response.status !== 503 || tries === BUSY_RETRIES) return answerIn(response);
    await new Promise((resume) => setTimeout(resume, 1000 * (Number(response.headers.get("Retry-After")) || 1)));
  }
}

async function lost(file) {
  const readable = await file?.slice(0, 1).arrayBuffer().then(() => true, () => false);
  throw new Error(readable === false ? "the file cannot be read: it may have moved or changed" : "the server could not be reached");
}

async function answerIn(response) {
  if (response.status === 204) return {};
  const answer = await response.json().catch(() => null); // A proxy's errors are not JSON.
  // A file with a bad page still has a result to show.
  if (answer && (response.ok || answer.model)) return answer;
  const message = answer?.error ?? (response.ok ? "the answer was cut off" : `the server answered ${response.status} ${response.statusText}`);
  throw Object.assign(new Error(message), { status: response.status, forceable: answer?.forceable });
}
