// Names, files and messages only ever enter the page as text nodes.
const byId = (id) => document.getElementById(id);
const EVIDENCE_SIDE = 384;
const LISTED = 100;
let key = "";
let listings = 0;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function tell(text, failed = false) {
  Object.assign(byId("message"), { textContent: text, className: failed ? "error" : "" });
}

const reporting = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await action(event);
  } catch (error) {
    tell(error.message, true);
  }
};

async function call(method, path, body, headers = {}) {
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(`v1/${path}`, { method, body, headers });
  const answer = response.status === 204 ? {} : await response.json();
  // A file with one bad page still has results to show.
  if (!response.ok && !answer.seals) throw new Error(answer.error);
  return answer;
}

const sealPath = (name) => `seals/${encodeURIComponent(name)}`;

function boxOver([left, top, right, bottom], [width, height], className, ...children) {
  const box = make("span", { className }, ...children);
  const percent = (length, whole) => `${(100 * length) / whole}%`;
  Object.assign(box.style, {
    left: percent(left, width), width: percent(right - left, width),
    top: percent(top, height), height: percent(bottom - top, height),
  });
  return box;
}

function evidenceView({ impression, template, overlay, regions }) {
  const over = make("img", { className: "over", src: template, alt: "template" });
  const slider = make("input", { type: "range", min: 0, max: 1, step: 0.01, value: 0, ariaLabel: "Fade to the template" });
  slider.oninput = () => (over.style.opacity = slider.value);
  slider.oninput();
  const marks = regions.map((region) => boxOver(region, [EVIDENCE_SIDE, EVIDENCE_SIDE], "region"));
  return make("div", { className: "evidence" },
    make("figure", {},
      make("div", { className: "fade" }, make("img", { src: impression, alt: "impression" }), over, ...marks),
      make("figcaption", { className: "fader" }, "Impression", slider, "Template")),
    make("figure", {},
      make("img", { src: overlay, alt: "overlay" }),
      make("figcaption", {}, "Orange: impression. Blue: template.")));
}

function sealView(seal, place) {
  const badge = make("span", { className: `badge ${seal.decision}` }, seal.decision);
  return make("article", {},
    make("h3", {}, `${place + 1}. `, badge, ` ${seal.name ?? ""}`),
    make("p", {}, seal.reason),
    make("p", { className: "quiet" }, seal.candidates.map(({ name, score }) => `${name} ${score.toFixed(2)}`).join(", ")),
    seal.evidence ? evidenceView(seal.evidence) : "");
}

function pageView({ page, size, image }, allSeals) {
  const seals = allSeals.filter((seal) => seal.page === page);
  const boxed = (seal, place) => boxOver(seal.box, size, `box ${seal.decision}`, make("b", {}, place + 1));
  const sheet = image ? make("div", { className: "sheet" }, make("img", { src: image, alt: `page ${page}` }), ...seals.map(boxed)) : "";
  return make("div", { className: "page" },
    make("figure", {}, sheet, make("figcaption", {}, `Page ${page}`)),
    make("div", {}, ...(seals.length ? seals.map(sealView) : ["No seal."])));
}

async function identify(files) {
  for (const file of files) {
    tell(`Reading ${file.name}…`);
    const result = await call("POST", `identify?evidence=${Boolean(key)}`, file);
    const pages = result.previews ?? [...new Set(result.seals.map((seal) => seal.page))].map((page) => ({ page }));
    byId("results").prepend(make("section", {},
      make("h2", {}, file.name),
      result.error ? make("p", { className: "error" }, result.error) : pages.length ? "" : "No seal.",
      ...pages.map((page) => pageView(page, result.seals))));
  }
  tell("");
}

function galleryRow({ name, impressions }) {
  const images = make("div");
  const rename = reporting(async () => {
    const newName = prompt("New name", name);
    if (!newName || newName === name) return;
    await call("PATCH", sealPath(name), JSON.stringify({ name: newName }), { "Content-Type": "application/json" });
    await list();
    tell(`Renamed ${name} to ${newName}.`);
  });
  const remove = reporting(async () => {
    if (!confirm(`Erase ${name}? This cannot be undone.`)) return;
    await call("DELETE", sealPath(name));
    await list();
    tell(`Removed ${name}.`);
  });
  const ontoggle = reporting(async ({ target }) => {
    if (!target.open) return;
    const seal = await call("GET", sealPath(name));
    images.replaceChildren(...seal.images.map((src) => make("img", { src, alt: name })));
  });
  return make("li", {}, make("details", { ontoggle },
    make("summary", {}, name, make("span", { className: "quiet" }, impressions > 1 ? ` (${impressions})` : "")),
    images, make("button", { onclick: rename }, "Rename"), make("button", { onclick: remove }, "Remove")));
}

async function list() {
  const mine = ++listings;
  const { seals, total } = await call("GET", `seals?${new URLSearchParams({ search: byId("search").value, limit: LISTED })}`);
  if (mine !== listings) return; // A later search has overtaken this one.
  byId("seals").replaceChildren(...seals.map(galleryRow));
  byId("count").textContent = total > seals.length ? `The first ${seals.length} of ${total}` : `${total} in all`;
}

async function unlock(newKey) {
  key = newKey;
  try {
    if (key) await list();
    tell("");
  } catch (error) {
    key = "";
    throw error;
  } finally {
    sessionStorage.setItem("key", key);
    byId("key").value = "";
    for (const id of ["unlock", "locked"]) byId(id).hidden = Boolean(key);
    for (const id of ["lock", "gallery"]) byId(id).hidden = !key;
  }
}

function unlockFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("key");
  history.replaceState(null, "", location.pathname); // The key must not stay in the address bar.
  return unlock(given ?? sessionStorage.getItem("key") ?? "");
}

byId("unlock").onsubmit = reporting(() => unlock(byId("key").value.trim()));
byId("lock").onclick = () => {
  sessionStorage.removeItem("key");
  location.reload();
};
byId("search").oninput = reporting(list);
byId("template").onchange = ({ target }) => (byId("name").value ||= target.files[0]?.name.replace(/\.[^.]*$/, "") ?? "");
byId("enrol").onsubmit = reporting(async ({ target }) => {
  const existing = byId("existing").value;
  const path = sealPath(byId("name").value) + (existing ? `?${existing}=true` : "");
  const { name, added, warnings } = await call("PUT", path, byId("template").files[0]);
  target.reset();
  await list();
  tell([added ? `Enrolled ${name}.` : `${name} already has this image.`, ...warnings.map((text) => `Warning: ${text}.`)].join(" "));
});
byId("scan").onchange = reporting(({ target }) => {
  const files = [...target.files];
  target.value = "";
  return identify(files);
});
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = reporting((event) => {
  if (event.target === byId("template")) return;
  event.preventDefault();
  document.ondragleave();
  return identify([...event.dataTransfer.files]);
});
window.onhashchange = reporting(unlockFromAddress);
window.onhashchange();
