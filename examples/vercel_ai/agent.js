// A weather agent on the Vercel AI SDK. evalgate writes the request to stdin, and reads the result from stdout.
import { json } from "node:stream/consumers";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { model } from "./scripted.js";

const FORECASTS = { Oslo: { celsius: 4, sky: "rain" }, Rome: { celsius: 21, sky: "sun" } };

const get_weather = tool({
  description: "Today's weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => {
    if (!FORECASTS[city]) throw new Error(`no forecast for ${city}`);
    return { city, ...FORECASTS[city] };
  },
});

const { prompt, messages } = await json(process.stdin);
const result = await generateText({
  model,
  tools: { get_weather },
  messages: [...messages, { role: "user", content: prompt }],
  stopWhen: stepCountIs(5),
});
console.log(JSON.stringify(result));
