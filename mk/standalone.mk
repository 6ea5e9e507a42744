# The plugin with its libraries inside it, for any Linux. It links Debian 12's static libraries.

STANDALONE := $(BUILD)/standalone
STANDALONE_LIBS := curl nghttp2 ssh2 psl brotlidec brotlicommon websockets cap microhttpd idn2 unistring \
	ssl crypto glib-2.0 pcre2-8 jansson yaml protobuf-c xxhash zstd z iberty m

# What the plugin never turns on: Kerberos, LDAP and RTMP in libcurl, and the server's TLS. Debian has
# no static Kerberos, and on arm64 GnuTLS cannot be linked beside OpenSSL.
LEFT_OUT := gss_|GSS_|ldap_|ber_|RTMP_|gnutls_

$(STANDALONE)/left-out.ld: mk/standalone.mk $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(NM) --undefined-only --quiet $(BUILD)/libkiln.a \
		$(patsubst %,$(SYSROOT)/usr/lib/$(TRIPLET)/lib%.a,curl microhttpd) | \
		sed -nE 's/.* U (($(LEFT_OUT)).*)/PROVIDE(\1 = abort);/p' | sort -u >$@

# The linker warns of each function that could load a module, which cli/standalone.c prevents.
$(STANDALONE)/kubectl-kiln: $(call objects,cli/main.c cli/standalone.c) $(BUILD)/libcli.a \
		$(BUILD)/libkiln.a $(STANDALONE)/left-out.ld
	@echo "  LD  $@"
	@$(LINK) -static-pie -Wl,--gc-sections $(filter %.ld,$^) $(STANDALONE_LIBS:%=-l%) 2>$@.log || \
		{ cat $@.log >&2; false; }

# The terms of the libraries inside it.
$(STANDALONE)/NOTICES.txt: scripts/packages/cli.txt scripts/packages/standalone.txt
	@mkdir -p $(@D)
	@tail -n +1 $$(sed -n '/gnutls/d; s|.*-dev$$|$(SYSROOT)/usr/share/doc/&/copyright|p' $^) | \
		sed 's|^==> .*/doc/\(.*\)-dev/copyright|==> \1|' >$@

test-programs: $(STANDALONE)/kubectl-kiln

.PHONY: standalone

standalone: ## Build the plugin as one file that needs no library, in build/standalone
	@$(NEED_PACKAGES) cli standalone $(CROSS_PACKAGES)
	@$(MAKE) $(JOBS) $(STANDALONE)/kubectl-kiln $(STANDALONE)/NOTICES.txt
