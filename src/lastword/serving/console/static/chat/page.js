// A conversation, beside what was understood of it.

import { call } from "../shared/api.js";
import { button, card, fill, form, html } from "../shared/dom.js";
import { empty, problem } from "../shared/notices.js";
import { constraintList } from "./constraints.js";

const HINT = "Say what you need. Then try “cheaper”, “not that brand” or “like the second one”.";

// These outlast a visit to another page.
const talk = { id: null, userId: "", turns: [], constraints: null };

export function chatPage({ dataset }) {
  if (!dataset.has_text) {
    return empty("Chat needs items with text. Import the dataset with `--items FILE`.");
  }
  const log = html("div", { class: "turns", role: "log", "aria-label": "Conversation" });
  const understood = html("div", { class: "stack" });
  const status = html("div", { class: "quiet", role: "status" });
  const message = html("input", { maxlength: 4000, "aria-label": "Message", placeholder: "Message" });
  const user = html("input", { maxlength: 256, value: talk.userId, onchange: restart });
  const send = html("button", { class: "primary" }, "Send");

  function draw() {
    fill(log, talk.turns.length ? talk.turns.map(turn) : empty(HINT));
    fill(understood, constraintList(talk.constraints, (constraints) => say({ constraints })));
    log.scrollTop = log.scrollHeight;
  }

  async function say(fields) {
    if (send.disabled) return;
    send.disabled = true;
    fill(status, talk.id ? "Looking…" : "Looking… The first message loads the model.");
    try {
      // A trial here is no shopper's visit, so it stays out of the experiment.
      const who = { conversation_id: talk.id, user_id: talk.userId || null, dry_run: true };
      const answer = await call("POST", "/v1/chat", { ...who, ...fields });
      Object.assign(talk, { id: answer.conversation_id, constraints: answer.constraints });
      talk.turns.push({ said: fields.message, ...answer });
      if (message.value === fields.message) message.value = "";
      fill(status, answer.degraded && `Degraded: ${answer.degraded}`);
    } catch (error) {
      fill(status, problem(error));
    }
    send.disabled = false;
    draw();
  }

  function restart() {
    Object.assign(talk, { id: null, userId: user.value.trim(), turns: [], constraints: null });
    draw();
  }

  draw();
  const submit = () => message.value.trim() && say({ message: message.value });
  return html(
    "div",
    { class: "chat" },
    html("h1", { class: "unseen" }, "Chat"),
    html("div", { class: "card" }, log, status, form(submit, { class: "picker" }, message, send)),
    html(
      "div",
      { class: "stack" },
      card("Understood", understood),
      card(
        "Shopper",
        html("label", { class: "field wide" }, "User id", user),
        button("New conversation", restart),
      ),
    ),
  );
}

function turn({ said, reply, items }) {
  return [
    said && html("p", { class: "said" }, html("bdi", {}, said)),
    html("div", { class: "reply" }, html("p", {}, reply), html("ol", {}, items.map(line))),
  ];
}

function line({ item_id: id, title, brand, category, price }) {
  const details = [brand, category, price?.toFixed(2)].filter(Boolean).join(" · ");
  return html("li", {}, html("bdi", {}, title || id), html("small", {}, details));
}
