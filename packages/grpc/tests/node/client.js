// Knows the service from its .proto alone. Usage: node client.js PROTO ADDRESS TOKEN
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [proto, address, token] = process.argv.slice(2);
const { Memory } = grpc.loadPackageDefinition(loader.loadSync(proto, { defaults: true })).omstore.v1;
const client = new Memory(address, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${token}`);

const call = (method, request) =>
  new Promise((resolve, reject) =>
    client[method](request, metadata, (error, reply) => (error ? reject(error) : resolve(reply))),
  );

async function main() {
  const resourceId = "ada";
  const messages = [{ role: "user", text: "I live in Lyon." }];
  await call("addMessages", { resourceId, threadId: "a", messages });
  await call("observe", { resourceId, force: true });
  await call("storeEvent", { resourceId, content: "Deployed", embedding: [1, 0] });
  await call("saveHeuristic", { name: "h", conditionJson: '{"n": {"$gt": 1}}', actionJson: '"stop"' });
  console.log(
    JSON.stringify({
      notes: (await call("getContext", { resourceId, threadId: "b" })).json,
      recalled: (await call("recall", { resourceId, query: "Lyon" })).hits[0].text,
      similar: (await call("querySimilar", { resourceId, embedding: [2, 0] })).episodes[0].score,
      novel: (await call("checkNovelty", { resourceId, embedding: [0, 1] })).isNovel,
      action: (await call("matchHeuristics", { contextJson: '{"n": 2}' })).heuristics[0].actionJson,
      refusal: await call("listMessages", { resourceId: "bob", threadId: "a" }).catch((error) => grpc.status[error.code]),
    }),
  );
  client.close();
}

main();
