// The desk's start: the key, the two tabs, and where files come in.
import { Batch } from "../view/batch.js";
import { Status, button } from "../view/dom.js";
import { Review } from "../view/review.js";
import { rowHooks } from "./actions.js";
import { access, call } from "./api.js";
import { EnrollForm } from "./enroll.js";
import { chosen, dropped } from "./files.js";
import { GalleryList } from "./gallery.js";
import { Intake } from "./intake.js";

const ROLES = { client: "The reviewer key or the admin key shows evidence", reviewer: "Reviewer", admin: "Admin" };
const byId = (id) => document.getElementById(id);
const [keyStatus, dropStatus] = [new Status(), new Status()];
const batch = new Batch("desk");
const intake = new Intake(batch, dropStatus);
const gallery = new GalleryList(byId("enrolled"));
const form = new EnrollForm(byId("enroll"), () => gallery.show());

function showTab(name) {
  for (const tab of ["scans", "gallery"]) {
    byId(tab).hidden = tab !== name;
    byId(`show-${tab}`).ariaPressed = tab === name;
  }
  if (name === "gallery") gallery.show();
}

async function unlock(key) {
  try {
    if (!/^[ -~]*$/.test(key)) throw Object.assign(new Error(), { status: 401 }); // No header could carry it.
    Object.assign(access, await call("GET", "access", { key }), { key });
  } catch (error) {
    if (error.status !== 401) throw error;
    if (key) throw new Error("That is not a key of this server.");
    Object.assign(access, { key, role: null });
  }
  sessionStorage.setItem("key", key);
  byId("key").value = "";
  byId("role").textContent = ROLES[access.role] ?? "";
  byId("unlock").hidden = Boolean(key) && access.role !== "client";
  byId("lock").hidden = !key;
  byId("locked").hidden = Boolean(access.role);
  byId("tabs").hidden = access.role !== "admin";
  document.activeElement.blur(); // The keys are for reviewing now.
  keyStatus.tell();
  gallery.close();
  form.close();
  showTab(access.role && "scans");
  intake.restart();
}

async function unlockFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("key");
  history.replaceState(null, "", location.pathname); // The key must not stay in the address bar.
  try {
    await unlock(given ?? sessionStorage.getItem("key") ?? "");
  } catch (error) {
    await unlock("");
    throw error;
  }
}

const retryFailed = button("Try the failed again", () => intake.again([...batch.entries.values()].filter(({ result }) => result.error)));
const clear = button("Clear", dropStatus.guard(() => confirm("Forget these scans, results and verdicts? Download them first if you need them.") && intake.clear()));
new Review(byId("review"), batch, {
  tools: [retryFailed, clear],
  ...rowHooks(batch, intake, (...seal) => {
    showTab("gallery");
    form.open(...seal);
  }),
});
batch.addEventListener("change", () => {
  byId("review").hidden = !batch.entries.size;
  retryFailed.hidden = ![...batch.entries.values()].some(({ result }) => result.error);
});

byId("access").append(keyStatus.element);
byId("drop").append(dropStatus.element);
byId("unlock").onsubmit = keyStatus.guard(() => unlock(byId("key").value.trim()));
byId("lock").onclick = () => {
  sessionStorage.removeItem("key");
  location.reload();
};
byId("show-scans").onclick = () => showTab("scans");
byId("show-gallery").onclick = () => showTab("gallery");
byId("scan").onchange = byId("folder").onchange = ({ target }) => intake.add(chosen(target));
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = dropStatus.guard(async (event) => {
  event.preventDefault();
  document.ondragleave();
  if (!access.role || !event.dataTransfer.files.length) return;
  if (byId("gallery").hidden) intake.add(await dropped(event.dataTransfer));
  else form.open(event.dataTransfer.files[0]);
});

await intake.restore();
window.onhashchange = keyStatus.guard(unlockFromAddress);
window.onhashchange();
