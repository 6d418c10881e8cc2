import { createInterface } from "node:readline";

let count;

const ops = {
  start({ parameters }) {
    count = parameters.tasks;
    return { protocol: 1 };
  },
  tasks() {
    const task = (_, n) => ({ id: `t${n}`, query: `${n} + 6`, world: { answer: n + 6 } });
    return { tasks: Array.from({ length: count }, task) };
  },
  treat({ task, arm }) {
    return { input: { sum: task.query, inSteps: arm.family === "decompose" } };
  },
  run({ task, input }) {
    const [a, b] = input.sum.split(" + ").map(Number);
    const said = input.inSteps ? a + b : (a + b) % 10;
    return { success: said === task.world.answer, usage: { model_calls: 1 }, trace: { said } };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  try {
    console.log(JSON.stringify({ id: request.id, result: await ops[request.op](request) }));
  } catch (error) {
    console.log(JSON.stringify({ id: request.id, error: String(error) }));
  }
}
