// Preloaded into Azurite, which refuses API versions that it does not know, as a
// region that lags does. It lets in the one that the JavaScript SDK asks for, so
// that the official processor runs as shipped. The Go SDK's own stays refused.
const { SERVICE_VERSION } = require("./node_modules/@azure/storage-blob/dist/commonjs/utils/constants.js");

require("azurite/dist/src/blob/utils/constants.js").ValidAPIVersions.push(SERVICE_VERSION);
