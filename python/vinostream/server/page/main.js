import { byId, report } from "./dom.js";
import { hasModel, obstacle, server, unlock, watch } from "./server.js";
import "./chat.js";
import "./files.js";
import "./live.js";
import "./talk.js";
import "./undo.js";

const [keyForm, keyBox, keyStatus] = ["key-form", "key", "key-status"].map(byId);

server.addEventListener("change", () => {
  const names = server.models.map((model) => model.id);
  const news = { ready: names.join(" · "), locked: "This server needs its API key.", down: new Error(obstacle()) };
  report(byId("models"), news[server.state]);

  keyForm.hidden = server.state !== "locked";
  if (keyForm.hidden) report(keyStatus, "");
  else if (!server.models.length && document.activeElement === document.body) keyBox.focus(); // a first visit

  for (const panel of document.querySelectorAll("section")) {
    panel.classList.toggle("off", !hasModel(panel.dataset.task));
    report(panel.querySelector(".missing"), server.state === "ready" ? obstacle(panel.dataset.task) : "");
  }
});

keyForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  report(keyStatus, "");
  await unlock(keyBox.value);
  if (server.state === "locked") report(keyStatus, new Error("That key is wrong."));
  if (server.state === "ready") keyBox.value = "";
});

watch();
