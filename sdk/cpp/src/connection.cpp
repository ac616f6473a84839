#include "connection.h"

#include <berth/errors.h>
#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <system_error>
#include <utility>

#include "proxy.h"
#include "setback.h"
#include "trust.h"

namespace berth::detail {
namespace {

constexpr long kConnectMillis = 5000;
constexpr std::size_t kLongestRefusal = 1U << 20U;

using CurlList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

CurlList ListOf(std::initializer_list<std::string> lines) {
  CurlList list(nullptr, curl_slist_free_all);
  for (const auto& line : lines) {
    curl_slist* head = curl_slist_append(list.get(), line.c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (!list) list.reset(head);
  }
  return list;
}

CURL* NewHandle() {
  // Once, and under the lock of a static: older libcurls cannot start in two threads.
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw Error("libcurl could not start");
  return handle;
}

}  // namespace

struct Connection::Transfer {
  Address address;
  Settings settings;
  std::optional<Proxy> proxy;
  CurlList resolved{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> problem{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{NewHandle(), curl_easy_cleanup};
  pid_t process = getpid();

  // These are for the exchange in progress.
  const Post* post = nullptr;
  Seconds lastHeard{};
  bool hungUp = false;
  std::string refusal;
  /// Kept until libcurl returns, since an exception must not unwind through C.
  std::exception_ptr thrown;

  template <typename Value>
  void Set(CURLoption option, Value value) const {
    const CURLcode code = curl_easy_setopt(handle.get(), option, value);
    if (code != CURLE_OK)
      throw Error("libcurl refused option " + std::to_string(option) + ": " + curl_easy_strerror(code));
  }

  long Info(CURLINFO what) const {
    long value = 0;
    curl_easy_getinfo(handle.get(), what, &value);
    return value;
  }

  void UseTls() {
    const char* library = curl_version_info(CURLVERSION_NOW)->ssl_version;
    if (library == nullptr || std::string_view(library).rfind("OpenSSL", 0) != 0) {
      throw Error("this libcurl does not use OpenSSL, which TLS to Berth needs; link one that does");
    }
    Set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    Set(CURLOPT_SSL_CTX_FUNCTION, &OnTlsContext);
    Set(CURLOPT_SSL_CTX_DATA, this);
    // RequireTrust chooses the roots and checks the name. A handshake still fails unless it agrees.
    Set(CURLOPT_SSL_VERIFYPEER, 1L);
    Set(CURLOPT_SSL_VERIFYHOST, 0L);
    Set(CURLOPT_CAINFO, nullptr);
    Set(CURLOPT_CAPATH, nullptr);
  }

  Setback SetbackOf(CURLcode code) const {
    const bool late = code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK;
    if (late && Info(CURLINFO_REQUEST_SIZE) > 0) return {Setback::kSilence, "it does not answer"};
    const std::string way = proxy ? "through the proxy " + proxy->name + " (from HTTPS_PROXY): " : "";
    if (const long cause = Info(CURLINFO_OS_ERRNO); code == CURLE_COULDNT_CONNECT && cause != 0) {
      return {Setback::kNoConnection, way + std::generic_category().message(static_cast<int>(cause))};
    }
    const bool noTunnel = code == CURLE_COULDNT_RESOLVE_PROXY || Info(CURLINFO_HTTP_CONNECTCODE) >= 300;
    const bool unsent = late || noTunnel || code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST;
    return {unsent ? Setback::kNoConnection : Setback::kGarbled,
            way + (problem[0] != '\0' ? problem.data() : curl_easy_strerror(code))};
  }

  static CURLcode OnTlsContext(CURL* /*handle*/, void* context, void* self) {
    SSL_CTX_set_cert_verify_callback(static_cast<SSL_CTX*>(context), OnChain, self);
    return CURLE_OK;
  }

  static int OnChain(X509_STORE_CTX* offered, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      RequireTrust(offered, transfer.address, transfer.settings);
      ERR_clear_error();  // or libcurl takes a root that was looked for in vain as the handshake's error
      return 1;
    } catch (...) {
      transfer.thrown = std::current_exception();
      X509_STORE_CTX_set_error(offered, X509_V_ERR_CERT_UNTRUSTED);
      return 0;
    }
  }

  static std::size_t OnData(const char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      if (transfer.Info(CURLINFO_RESPONSE_CODE) == 200) {
        transfer.hungUp = !transfer.post->take({data, size});
      } else {
        transfer.hungUp = transfer.refusal.append(data, size).size() > kLongestRefusal;
      }
    } catch (...) {
      transfer.thrown = std::current_exception();
    }
    transfer.lastHeard = Now();  // after `take`, whose time is not the server's silence
    return transfer.hungUp || transfer.thrown ? 0 : size;
  }

  /// libcurl calls this at least once a second.
  static int OnProgress(void* self, curl_off_t /*toGet*/, curl_off_t /*got*/, curl_off_t /*toSend*/,
                        curl_off_t /*sent*/) {
    const auto& transfer = *static_cast<Transfer*>(self);
    return Now() - transfer.lastHeard > transfer.post->timeout ? 1 : 0;
  }
};

Connection::Connection(Address address, Settings settings) : transfer_(std::make_unique<Transfer>()) {
  Transfer& t = *transfer_;
  t.address = std::move(address);
  t.settings = std::move(settings);
  t.Set(CURLOPT_NOSIGNAL, 1L);
  t.Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  t.Set(CURLOPT_CONNECTTIMEOUT_MS, kConnectMillis);
  t.Set(CURLOPT_ERRORBUFFER, t.problem.data());
  t.Set(CURLOPT_WRITEFUNCTION, &Transfer::OnData);
  t.Set(CURLOPT_WRITEDATA, &t);
  t.Set(CURLOPT_XFERINFOFUNCTION, &Transfer::OnProgress);
  t.Set(CURLOPT_XFERINFODATA, &t);
  // Left to itself, libcurl would read the proxy variables by other rules than the CLI's.
  t.proxy = FindProxy(t.address);
  t.Set(CURLOPT_PROXY, t.proxy ? t.proxy->url.c_str() : "");
  t.Set(CURLOPT_NOPROXY, "");
  // The token's header is for the server alone.
  t.Set(CURLOPT_HEADEROPT, long{CURLHEADER_SEPARATE});
  // A token in clear must stay on this machine, whatever a resolver says.
  t.resolved = ListOf({"localhost:" + std::to_string(t.address.port) + ":127.0.0.1,[::1]"});
  t.Set(CURLOPT_RESOLVE, t.resolved.get());
  if (t.address.tls) t.UseTls();
}

Connection::~Connection() {
  // In a forked child, to close would end the parent's TLS session.
  if (transfer_->process != getpid()) static_cast<void>(transfer_.release());  // NOLINT(bugprone-unused-return-value)
}

std::optional<std::string> Connection::Send(const Post& post) {
  Transfer& t = *transfer_;
  const CurlList headers = ListOf({
      "Authorization: Bearer " + t.settings.token,
      post.stream ? "Content-Type: application/connect+json" : "Content-Type: application/json",
      "Expect:",
  });
  const double millis = std::clamp(std::ceil(post.timeout.count() * 1000), 1.0, 2e9);
  t.Set(CURLOPT_URL, (t.address.Url() + "/berth.v1.BerthService/" + post.method).c_str());
  t.Set(CURLOPT_HTTPHEADER, headers.get());
  t.Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(post.body.size()));
  t.Set(CURLOPT_POSTFIELDS, post.body.data());
  t.Set(CURLOPT_TIMEOUT_MS, post.stream ? 0L : static_cast<long>(millis));
  t.Set(CURLOPT_NOPROGRESS, post.stream ? 0L : 1L);
  t.post = &post;
  t.lastHeard = Now();
  t.hungUp = false;
  t.refusal.clear();

  const CURLcode code = curl_easy_perform(t.handle.get());
  t.Set(CURLOPT_NOPROGRESS, 1L);  // libcurl may report progress while it closes, when `post` is gone
  if (t.thrown) std::rethrow_exception(std::exchange(t.thrown, nullptr));
  if (code != CURLE_OK && !t.hungUp) throw t.SetbackOf(code);
  if (t.Info(CURLINFO_RESPONSE_CODE) == 200) return {};
  return std::move(t.refusal);
}

}  // namespace berth::detail
