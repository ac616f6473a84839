#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <fstream>

#include "cluster.h"
#include "mock_server.h"

namespace {

class Tls : public Cluster {
 protected:
  /// Makes a file with a key, and a certificate that it has signed itself.
  std::string SelfSigned(const std::string& name) {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const std::unique_ptr<X509, decltype(&X509_free)> owned(X509_new(), X509_free);
    X509* certificate = owned.get();
    X509_set_version(certificate, X509_VERSION_3);
    X509_NAME* subject = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("mock"), -1, -1, 0);
    X509_set_issuer_name(certificate, subject);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key.get());
    X509_EXTENSION* names = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, name.c_str());
    X509_add_ext(certificate, names, -1);
    X509_EXTENSION_free(names);
    EXPECT_GT(X509_sign(certificate, key.get(), EVP_sha256()), 0);

    std::string path = Scratch() + "/" + name + ".pem";
    const std::unique_ptr<BIO, decltype(&BIO_free)> file(BIO_new_file(path.c_str(), "w"), BIO_free);
    PEM_write_bio_PrivateKey(file.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    PEM_write_bio_X509(file.get(), certificate);
    return path;
  }

  const std::string addr = Env("BERTH_TEST_TLS_ADDR");
  const std::string token = Env("BERTH_TEST_TLS_TOKEN");
  const std::string caFile = Env("BERTH_TEST_TLS_CA_FILE");
  const MockServer::Reply oneNode{200, R"({"nodes": [{"id": "mock"}]})"};
};

TEST_F(Tls, TheTokenAloneIsEnough) {
  EXPECT_EQ(YR::Client({addr, token}).Submit({"printenv", "BERTH_NODE"}).Output(), "t1\n");
}

TEST_F(Tls, ATokenWithoutADigestNeedsTheAuthoritysFile) {
  const std::string plain = token.substr(0, token.rfind('_'));
  EXPECT_ERROR(UntrustedError, YR::Client({addr, plain}).Nodes(), "BERTH_CA_FILE");
  EXPECT_EQ(Ids(YR::Client({addr, plain, caFile}).Nodes()), Texts{"t1"});
  Save(Scratch() + "/notes", "no certificate");
  EXPECT_ERROR(InvalidError, YR::Client({addr, plain, Scratch() + "/notes"}).Nodes(), "give a PEM file");
}

TEST_F(Tls, EitherAuthorityIsTrustedDuringARotation) {
  for (const char* name : {"BERTH_TEST_ROTATING_OLD_TOKEN", "BERTH_TEST_ROTATING_NEW_TOKEN"}) {
    EXPECT_EQ(Ids(YR::Client({Env("BERTH_TEST_ROTATING_ADDR"), Env(name)}).Nodes()), Texts{});
  }
}

TEST_F(Tls, AnotherClustersTokenIsNotSent) {
  // Had it been sent, the error would be BadTokenError.
  EXPECT_ERROR(UntrustedError, YR::Client({addr, Env("BERTH_TOKEN")}).Nodes(), "the token was not sent");
}

TEST_F(Tls, ShowingTheAuthorityWithoutBeingSignedByItIsNotEnough) {
  const std::string chain = SelfSigned("IP:127.0.0.1");
  std::ofstream(chain, std::ios::app) << std::ifstream(caFile).rdbuf();
  MockServer server({oneNode}, chain);
  // Not even a CA file that vouches for it helps, since the token's authority is then the only root.
  EXPECT_ERROR(UntrustedError, YR::Client({server.Url(), token, chain}).Nodes(), "clocks");
  EXPECT_EQ(server.Heard(), Texts{});
}

TEST_F(Tls, UnderACaFileTheHostMustMatch) {
  const std::string named = SelfSigned("DNS:localhost");
  MockServer byName({oneNode}, named);
  EXPECT_ERROR(UntrustedError, YR::Client({byName.Url("127.0.0.1"), token, named}).Nodes(), "mismatch");
  EXPECT_EQ(byName.Heard(), Texts{});
  EXPECT_EQ(Ids(YR::Client({byName.Url("localhost"), token, named}).Nodes()), Texts{"mock"});

  const std::string numbered = SelfSigned("IP:127.0.0.1");
  MockServer byNumber({oneNode}, numbered);
  EXPECT_ERROR(UntrustedError, YR::Client({byNumber.Url("localhost"), token, numbered}).Nodes(), "mismatch");
  EXPECT_EQ(Ids(YR::Client({byNumber.Url("127.0.0.1"), token, numbered}).Nodes()), Texts{"mock"});
}

}  // namespace
