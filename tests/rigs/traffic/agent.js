// The agent of agent.py as a command, on the AI SDK.
import { readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const shop = JSON.parse(readFileSync("shop.json"));
const { prompt, inputs } = JSON.parse(readFileSync(0));

// This provider reads no variable for its address.
const gemini = createGoogleGenerativeAI({
  baseURL: `${process.env.GOOGLE_GEMINI_BASE_URL}/v1beta`,
  apiKey: process.env.GEMINI_API_KEY,
});
const provider = { anthropic, chat: openai.chat, responses: openai.responses, gemini }[inputs.api];
const [model, cheapModel] = shop.models[inputs.api].map((name) => provider(name));

async function play(role, prompt) {
  const run = inputs.streamed ? streamText : generateText;
  return (await run({ ...role, prompt, stopWhen: stepCountIs(5) })).text;
}

function orderTool(description, run) {
  return tool({ description, inputSchema: z.object({ order: z.string() }), execute: ({ order }) => run(order) });
}

const billing = {
  model: cheapModel,
  system: "You know about refunds.",
  tools: { find_refund: orderTool("Say whether an order was refunded.", (order) => `order ${order} ${shop.refund}`) },
};
const tools = {
  find_order: orderTool("Say where an order is.", (order) => `order ${order} has shipped`),
  ask_billing: orderTool("Ask the billing agent about an order.", (order) => play(billing, order)),
};

console.log(await play({ model, system: "You help the customers of a shop.", tools }, prompt));
