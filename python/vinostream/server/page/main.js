import { request, setKey } from "./api.js";
import { byId, report } from "./dom.js";
import "./chat.js";
import "./file.js";
import "./live.js";

async function showLoadedModels() {
  try {
    const { data } = await (await request("v1/models")).json();
    const has = (task) => data.some((model) => model.task === task);
    byId("file-panel").hidden = byId("live-panel").hidden = !has("speech");
    byId("chat-panel").hidden = !has("text");
    byId("key-form").hidden = true;
    report(byId("models"), data.map((model) => model.id).filter((id) => id !== "whisper-1").join(" · "));
  } catch (error) {
    report(byId("models"), error);
    if (error.status === 401) {
      byId("key-form").hidden = false;
      byId("key").focus();
    }
  }
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  showLoadedModels();
});

showLoadedModels();
