// The SDK's mock model, scripted for these cases. A real one would be `anthropic("claude-sonnet-5-5")`.
import { MockLanguageModelV3 } from "ai/test";

function nextPart({ text, output }) {
  const say = (words) => ({ type: "text", text: words });
  if (output?.type === "json") return say(`${output.value.city}: ${output.value.sky}, ${output.value.celsius} Celsius.`);
  if (output) return say("Sorry, I have no forecast for that place.");
  const city = text.match(/ in (\w+)/)?.[1];
  if (!city) return say("Which city?");
  return { type: "tool-call", toolCallId: "call_1", toolName: "get_weather", input: JSON.stringify({ city }) };
}

export const model = new MockLanguageModelV3({
  doGenerate: async ({ prompt }) => {
    const part = nextPart(prompt.at(-1).content[0]);
    return {
      content: [part],
      finishReason: { unified: part.type === "text" ? "stop" : "tool-calls" },
      usage: { inputTokens: { total: 40 }, outputTokens: { total: 10 } },
      warnings: [],
    };
  },
});
