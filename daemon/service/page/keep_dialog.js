// Keeps a dragged range or a drawn mask in the daemon's config. That needs the token, which stays in this tab.
import { byId } from "./choices.js";
import { post } from "./requests.js";

function open(page, { title, text, isMask, request, outcome, done }) {
  byId("keep-title").textContent = title;
  byId("keep-text").textContent = text;
  byId("keep-error").textContent = "";
  byId("keep-replace").checked = false;
  byId("keep-range-fields").hidden = byId("keep-range-fields").disabled = isMask;
  byId("keep-mask-fields").hidden = !isMask;
  byId("token").value = sessionStorage.getItem("token") ?? "";
  byId("keep-form").onsubmit = async (event) => {
    event.preventDefault();
    byId("keep-submit").disabled = true;
    try {
      const token = byId("token").value.trim();
      const { saved, file, warnings } = await post("live/keep", request(), token);
      sessionStorage.setItem("token", token);
      byId("keep").close();
      done?.();
      page.say([outcome, saved ? `It is saved in ${file}.` : "It will not outlast a restart.", ...warnings].join(" "));
    } catch (error) {
      byId("keep-error").textContent = `Nothing was changed: ${error.status === 401 ? "that is not the token" : error.message}`;
    } finally {
      byId("keep-submit").disabled = false;
    }
  };
  byId("keep").showModal();
}

export function offerToKeep(page, framePanel) {
  byId("keep-cancel").onclick = () => byId("keep").close();
  byId("keep-range").onclick = () => {
    const { integration, ends: range, baseline, label } = page.range;
    const request = () => {
      const [name, kind] = [byId("keep-name").value.trim(), byId("keep-kind").value];
      return kind === "window" ? { integration, windows: { name, range, subtract_baseline: baseline } } : { integration, fits: { name, model: kind, range } };
    };
    open(page, { title: "Keep this range", text: `${label} from ${range[0]} to ${range[1]} is added to the config.`, isMask: false, request,
      outcome: "The next series will have it." });
  };
  byId("keep-mask").onclick = () => open(page, { title: "Keep this mask", isMask: true,
    text: "Its pixels are left out of every result from the next frame on. The config's other masks stay.",
    request: () => ({ mask: { ...framePanel.mask, replace: byId("keep-replace").checked } }),
    outcome: "The mask applies from the next frame on.", done: () => framePanel.setShapes(undefined) });
}
