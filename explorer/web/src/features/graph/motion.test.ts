import { expect, test } from "vitest";
import { motionOf, type Spot } from "./motion";

const spot = (id: number, more: number[] = [], group?: number) =>
  ({ box: { node: { id, members: [id, ...more], name: "lv" } }, x: 0, y: id, group }) as Spot;
const ids = (pairs: Spot[][]) => pairs.map((pair) => pair.map((each) => each.box.node.id).join(">")).sort();

test("a node moves to its successor or to itself, and a namesake is new", () => {
  const { moves, arrivals } = motionOf(
    [spot(1), spot(2), spot(3)],
    [spot(1), spot(12), spot(13)],
    new Map([[2, 12]]),
  );
  expect([ids(moves), ids([arrivals])]).toEqual([["1>1", "2>12"], ["13"]]);
});

test("the nodes of a group merge into the call that replaces it", () => {
  const olds = [spot(1, [], -9), spot(2, [9], -9), spot(3)];
  const { moves, merges } = motionOf(olds, [spot(19), spot(3)], new Map([[9, 19]]));
  expect([ids(moves), ids(merges)]).toEqual([["2>19", "3>3"], ["1>19"]]);
});

test("a node that is still there stays itself, though an earlier step gave it a predecessor", () => {
  expect(ids(motionOf([spot(5)], [spot(5)], new Map([[5, 1]])).moves)).toEqual(["5>5"]);
});

test("a node does not follow a weight that it only held as a chip", () => {
  expect(motionOf([spot(1, [7])], [spot(2, [7])], new Map()).moves).toEqual([]);
});
