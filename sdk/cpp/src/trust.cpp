#include "trust.h"

#include <berth/errors.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>
#include <vector>

namespace berth::detail {
namespace {

/// The SHA-256 of a certificate's SubjectPublicKeyInfo, in lower-case base32 without padding.
std::string KeyDigest(X509* certificate) {
  X509_PUBKEY* key = X509_get_X509_PUBKEY(certificate);
  const int size = i2d_X509_PUBKEY(key, nullptr);
  if (size <= 0) return "";
  std::vector<unsigned char> der(static_cast<std::size_t>(size));
  unsigned char* end = der.data();
  i2d_X509_PUBKEY(key, &end);
  std::array<unsigned char, SHA256_DIGEST_LENGTH + 1> sum{};  // the spare byte pads the last letter
  SHA256(der.data(), der.size(), sum.data());

  std::string text;
  for (unsigned bit = 0; bit < SHA256_DIGEST_LENGTH * 8; bit += 5) {
    const unsigned window = sum.at(bit / 8) * 256U + sum.at(bit / 8 + 1);
    text += "abcdefghijklmnopqrstuvwxyz234567"[(window >> (11 - bit % 8)) & 31U];
  }
  return text;
}

X509* FindAuthority(STACK_OF(X509) * chain, const std::string& digest) {
  // The first is the server's own.
  for (int i = 1; !digest.empty() && i < sk_X509_num(chain); ++i) {
    if (KeyDigest(sk_X509_value(chain, i)) == digest) return sk_X509_value(chain, i);
  }
  return nullptr;
}

void RequireOpenSsl(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL could not set up the check of the server's certificate");
}

}  // namespace

void RequireTrust(X509_STORE_CTX* offered, const Address& server, const Settings& settings) {
  // A store of its own, so that no root that libcurl loaded has a say.
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> roots(X509_STORE_new(), X509_STORE_free);
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(offered);
  RequireOpenSsl(roots && check &&
                 X509_STORE_CTX_init(check.get(), roots.get(), X509_STORE_CTX_get0_cert(offered), chain) == 1);
  // This carries over the purpose (a TLS server) and the least strength of keys.
  X509_VERIFY_PARAM* rules = X509_STORE_CTX_get0_param(check.get());
  RequireOpenSsl(X509_VERIFY_PARAM_set1(rules, X509_STORE_CTX_get0_param(offered)) == 1);
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);

  X509* authority = FindAuthority(chain, settings.authority);
  if (authority != nullptr) {
    // The cluster's authority signs only its servers, and any of them will do: the name goes unchecked.
    RequireOpenSsl(X509_STORE_add_cert(roots.get(), authority) == 1);
  } else {
    X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    RequireOpenSsl(X509_VERIFY_PARAM_set1_ip_asc(rules, server.host.c_str()) == 1 ||
                   X509_VERIFY_PARAM_set1_host(rules, server.host.c_str(), server.host.size()) == 1);
    if (settings.caFile.empty()) {
      RequireOpenSsl(X509_STORE_set_default_paths(roots.get()) == 1);
    } else if (X509_STORE_load_locations(roots.get(), settings.caFile.c_str(), nullptr) != 1) {
      throw InvalidError("cannot read a certificate authority from " + settings.caFile + "; give a PEM file");
    }
  }
  if (X509_verify_cert(check.get()) == 1) return;
  throw UntrustedError("the certificate of " + server.Url() + " is not trusted, so the token was not sent: " +
                       X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())) +
                       (authority != nullptr ? "; check the address, and the clocks of both hosts"
                                             : "; check that the token is that cluster's,"
                                               " ask for a new one if its authority has been replaced,"
                                               " or name the server's authority in BERTH_CA_FILE"));
}

}  // namespace berth::detail
