// Uses DECK as an application would, with the SDK's defaults, and prints what it got.
import { readFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { Output, embed, generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const { DECK_URL, DECK_TOKEN, EMBEDDING_MODEL } = process.env;
const deck = createOpenAI({ baseURL: DECK_URL, apiKey: DECK_TOKEN });
const model = deck("auto");
const city = z.object({ city: z.string() });
const agent = {
  model,
  prompt: "weather",
  tools: { weather: tool({ inputSchema: city, execute: async ({ city }) => `31 C in ${city}` }) },
  stopWhen: stepCountIs(3),
};

async function streamed(options) {
  const parts = [];
  const errors = [];
  const result = streamText({ ...options, onError: ({ error }) => errors.push(error) });
  for await (const part of result.textStream) parts.push(part);
  return { parts, failed: errors.length > 0, finish: await result.finishReason };
}

const plain = await generateText({ model, system: "Be brief.", prompt: "hello" });
const again = [{ role: "user", content: "hello" }, ...plain.response.messages];
const image = { type: "image", image: readFileSync("photo.png") };
console.log(
  JSON.stringify({
    plain: [plain.text, plain.finishReason, plain.usage.totalTokens],
    again: (await generateText({ model, messages: [...again, { role: "user", content: "repeat" }] })).text,
    agent: (await generateText(agent)).text,
    streamedAgent: await streamed(agent),
    broken: await streamed({ model, prompt: "break" }),
    object: (await generateText({ model, prompt: "city", output: Output.object({ schema: city }) })).output,
    image: (await generateText({ model, messages: [{ role: "user", content: [image] }] })).text,
    vector: (await embed({ model: deck.embedding(EMBEDDING_MODEL), value: "hola" })).embedding,
    refused: await generateText({ model, prompt: " " }).catch((error) => error.message),
  }),
);
