// Scores records with a compiled fit, and nothing of pfnrt:
//   npm install
//   node predict.js fast.onnx '[{"plan": "plus", "spend": 31.5, "joined": "2024-03-01"}]'
import { InferenceSession, Tensor } from "onnxruntime-node";

// A gap is NaN, and a date is seconds since 1970. Give a time of day its zone, such as Z.
function toNumber(cell) {
  const isDate = typeof cell === "string" && /^\d{4}-\d\d-\d\d/.test(cell);
  return isDate ? Date.parse(cell) / 1000 : Number(cell ?? NaN);
}

function toTensor(type, cells) {
  const values = cells.map(type === "string" ? (cell) => String(cell ?? "") : toNumber);
  return new Tensor(type, values, [cells.length, 1]);
}

const [file, json] = process.argv.slice(2);
const records = JSON.parse(json);
const session = await InferenceSession.create(file);

const columns = session.inputMetadata.map(({ name, type }) => {
  const cells = records.map((record) => record[name]);
  return [name, toTensor(type, cells)];
});
const outputs = await session.run(Object.fromEntries(columns));

const { data } = outputs.probabilities ?? outputs.prediction;
const width = data.length / records.length;
const answers = records.map((_, row) => [...data.subarray(row * width, (row + 1) * width)]);
console.log(JSON.stringify(answers));
