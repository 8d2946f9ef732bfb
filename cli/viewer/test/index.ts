// All tests.

import "./setup";
import "./command";
import "./filters";
import "./history";
import "./layers";
import "./light";
import "./live";
import "./memory";
import "./narrow";
import "./navigation";
import "./overview";
import "./places";
import "./recorded";
import "./tables";
import "./text";
