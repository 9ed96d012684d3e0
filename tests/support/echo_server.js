// An HTTPS server for tests: node echo_server.js CERTIFICATE KEY PORT h1|h2|both
const fs = require("fs");
const [certificate, key, port, versions] = process.argv.slice(2);
const options = { cert: fs.readFileSync(certificate), key: fs.readFileSync(key) };
let connections = 0;

// Echoes the body as it arrives. Its headers and trailers say what the request's were.
function echo(request, response) {
  response.writeHead(200, {
    "x-version": request.httpVersion,
    "x-connections": connections,
    "x-cookie": request.headers.cookie ?? "",
    ...(request.headers.te && { trailer: "x-last" }),
  });
  response.write("start\n");
  request.on("data", (chunk) => response.write(chunk));
  request.on("end", () => {
    response.addTrailers({ "x-last": request.trailers["x-sent"] ?? "none" });
    response.end();
  });
}

const server =
  versions === "h1"
    ? require("https").createServer(options, echo)
    : require("http2").createSecureServer({ ...options, allowHTTP1: versions === "both" }, echo);
server.on("secureConnection", () => connections++);
if (versions === "h1") {
  new (require("ws").Server)({ server }).on("connection", (socket) => {
    socket.send("start");
    socket.on("message", (message) => socket.send(message));
  });
}
server.listen(port, "allowed.test");
