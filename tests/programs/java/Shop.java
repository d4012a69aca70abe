// SPDX-License-Identifier: BSD-2-Clause
import java.io.IOException;
import javax.servlet.http.*;
import org.apache.logging.log4j.*;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.logging.log4j.core.config.builder.api.*;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.servlet.*;

/** Shop LOG: a Jetty with its defaults, which prints its port. /order logs through log4j to that file, and /prices computes. */
public class Shop extends HttpServlet {
	static Logger log;

	static void takeOrder(String query) {
		log.info("order {} {}", query, "x".repeat(400));
	}

	@Override
	protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
		if (request.getRequestURI().equals("/order"))
			takeOrder(request.getQueryString());
		if (request.getRequestURI().equals("/prices"))
			response.getWriter().println(new java.util.Random().ints(5000).sorted().sum());
		response.getWriter().println("thank you".repeat(100));
	}

	public static void main(String[] arguments) throws Exception {
		var config = ConfigurationBuilderFactory.newConfigurationBuilder();
		var context = new ServletContextHandler();
		var server = new Server(new java.net.InetSocketAddress("127.0.0.1", 0));

		config.add(config.newAppender("file", "File").addAttribute("fileName", arguments[0])
			.add(config.newLayout("PatternLayout").addAttribute("pattern", "%d %t %m%n")));
		Configurator.initialize(config.add(config.newRootLogger(Level.INFO).add(config.newAppenderRef("file"))).build());
		log = LogManager.getLogger("shop");
		context.addServlet(new ServletHolder(new Shop()), "/");
		server.setHandler(context);
		server.start();
		System.out.println(((ServerConnector)server.getConnectors()[0]).getLocalPort());
	}
}
