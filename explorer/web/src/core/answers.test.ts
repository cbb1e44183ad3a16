import { expect, test, vi } from "vitest";
import { connect } from "../hosts/host";
import { Answers, ask } from "./answers";

const settled = () => new Promise((resolve) => setTimeout(resolve));

function channel(polls = false) {
  const sent: { type: string; id: string }[] = [];
  const connection = connect((text) => sent.push(JSON.parse(text)), "Gone.", polls);
  const reply = (at: number, message: object) =>
    connection.receive(JSON.stringify({ id: sent[at]?.id, ...message }));
  const answers = new Answers((kind, fields) => ask(connection, kind, fields));
  return { sent, connection, reply, answers, read: () => answers.read("GetScript", { script: 1 }) };
}

test("an answer is pending, then given, and is asked for once", async () => {
  const { sent, reply, read } = channel();
  expect(read().state).toBe("pending");
  await settled();
  reply(0, { type: "Answered", result: "text" });
  await settled();
  expect([read(), sent.length]).toEqual([{ state: "given", value: "text" }, 1]);
});

test.each([
  [{ type: "Refused", refusal: { message: "No.", line: null, choices: [] } }, "No."],
  [{ type: "Answered", result: null }, "not what this viewer expects"],
  [{ type: "Answered", result: 3 }, "not what this viewer expects"],
])("%j is a failure, which can be retried", async (message, reason) => {
  const { answers, reply, read } = channel();
  read();
  await settled();
  reply(0, message);
  await settled();
  expect(read()).toEqual({ state: "failed", message: expect.stringContaining(reason) });
  answers.retry();
  expect(read().state).toBe("pending");
});

test("losing the connection fails what is waiting and what comes after", async () => {
  const { connection } = channel();
  const waiting = connection.ask({ kind: "GetOverview" });
  connection.lose();
  await expect(waiting).rejects.toMatchObject({ message: "Gone." });
  await expect(connection.ask({ kind: "GetOverview" })).rejects.toMatchObject({ message: "Gone." });
});

test("a polling host has one poll under way while it waits, and none after", () => {
  const { sent, connection, reply } = channel(true);
  connection.ask({ kind: "GetOverview" });
  connection.ask({ kind: "GetOverview" });
  reply(0, { type: "Answered", result: 0 });
  reply(1, { type: "Answered", result: {} });
  reply(2, { type: "Answered", result: 0 });
  reply(3, { type: "Answered", result: {} });
  expect(sent.map((each) => each.type)).toEqual(["Ask", "Poll", "Ask", "Poll"]);
});

test("a request that Python never heard is sent again, and a lost poll is followed by another", () => {
  vi.useFakeTimers();
  const { sent, connection, reply } = channel(true);
  connection.ask({ kind: "GetOverview" });
  vi.advanceTimersByTime(1000);
  reply(0, { type: "Unheard" });
  expect(sent.map((each) => each.type)).toEqual(["Ask", "Poll", "Poll", "Ask"]);
  expect(sent[3]).toEqual(sent[0]);
  vi.useRealTimers();
});

test("a server that falls silent ends the wait with an error", async () => {
  vi.useFakeTimers();
  const asked = channel().connection.ask({ kind: "GetOverview" });
  vi.advanceTimersByTime(100_000);
  await expect(asked).rejects.toMatchObject({ message: "Gone." });
  vi.useRealTimers();
});
