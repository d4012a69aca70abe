# For build-rpm, which defines lockstat_version and checkout.
%global debug_package %{nil}
%global _build_id_links none
# The program is stripped already, and Debian 12 cannot run the script that compresses manuals.
%global __os_install_post %{nil}

Name: lockstat
Version: %{lockstat_version}
Release: 1
Summary: Lock-contention analyzer for Linux
License: BSD-2-Clause
AutoReqProv: no

%description
Shows which locks of the kernel and of programs are waited for, where, for how
long, and who holds them. It takes the flags of perf lock contention.

%install
cp -a %{_topdir}/files/. %{buildroot}
mkdir -p %{buildroot}/usr/share/doc/lockstat
cp -r %{checkout}/LICENSE %{checkout}/README.md %{checkout}/CHANGELOG.md %{checkout}/docs %{buildroot}/usr/share/doc/lockstat

%files
/usr/bin/lockstat
/usr/lib/systemd/system/lockstat.service
/usr/share/bash-completion/completions/lockstat
/usr/share/zsh/site-functions/_lockstat
%doc /usr/share/man/man1/lockstat.1*
%doc /usr/share/doc/lockstat
