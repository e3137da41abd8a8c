// Asks `pfnrt serve fast.pfn` for predictions. The server reads the cells, so "$1,200", "" and
// dates mean here just what they mean in Python. It needs Node.js 18, and no package:
//   node predict.js http://127.0.0.1:8000 fast '[{"plan": "plus", "spend": "$1,200"}]'

async function predict(server, model, records) {
  const headers = { "Content-Type": "application/json" };
  if (process.env.PFNRT_API_KEY) headers.Authorization = `Bearer ${process.env.PFNRT_API_KEY}`;
  const url = `${server}/models/${encodeURIComponent(model)}/predict`;
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(records) });
  const reply = await response.json();
  if (!response.ok) throw new Error(`${response.status}: ${reply.error}`);
  return reply;
}

const [server, model, records] = process.argv.slice(2);
console.log(JSON.stringify(await predict(server, model, JSON.parse(records))));
