// A stand-in for your agent. The request arrives as JSON on stdin, and the reply leaves as JSON on stdout.
import { json } from "node:stream/consumers";

const orders = { A100: "Order A100 has shipped and arrives on Friday." };

function answer(prompt) {
  const orderId = prompt.match(/\b[A-Z]\d{3}\b/)?.[0];
  if (!orderId) {
    return { output: "What is your order number?", tool_calls: [] };
  }
  const status = orders[orderId];
  return {
    output: status ?? `I cannot find order ${orderId}.`,
    tool_calls: [{ name: "order_lookup", args: { order_id: orderId }, result: status ?? "not found" }],
  };
}

const request = await json(process.stdin);
console.log(JSON.stringify(answer(request.prompt)));
